"""Tiny checkpoints of random weights. Each module here has `MAKERS`, and is found by being here."""
