"""The print in a picture, from an exact source: a PDF's own text, a view tree, or OCR."""
