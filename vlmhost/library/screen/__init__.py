"""Checks of a screen, live or saved: waiting, scrolling, tapping and evidence."""
