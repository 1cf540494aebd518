"""What a screen's print, tree and pixels say to a yes-or-no question in English."""
