"""Reasons to doubt a text layer. They reach `Answer.flags` by way of `TextLayer.doubts`."""

NO_OCR = "no_ocr"  # the picture seems to have print, and OCR cannot be had
UNREAD_PRINT = "unread_print"  # much of it: a script that OCR does not know, handwriting or blur
TOO_MUCH_PRINT = "too_much_print"  # more lines than OCR reads of one picture
