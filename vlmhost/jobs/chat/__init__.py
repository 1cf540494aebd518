"""`vlmhost chat`: its commands, its terminal, and its saved files."""
