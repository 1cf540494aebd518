"""--keep on Windows."""
