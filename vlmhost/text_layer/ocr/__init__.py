"""OCR on this computer: PP-OCRv6 small, on ONNX Runtime."""
