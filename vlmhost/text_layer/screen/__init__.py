"""What a screen shows: its view tree checked against its pixels, and what OCR adds."""
