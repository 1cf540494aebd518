"""--keep on Linux and macOS."""
