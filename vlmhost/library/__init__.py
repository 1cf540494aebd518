"""Sessions, models and answers: what the commands and Python callers ask through."""
