"""What lets the runner take a prompt by itself: tables and pieces in place of Jinja and regexes."""
