import sys

# On Linux, test_under_wine.py runs those with a Python for Windows.
collect_ignore = ["test_under_wine.py" if sys.platform == "win32" else "on_windows"]
