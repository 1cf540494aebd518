"""`vlmhost watch`: one question, asked again whenever a screen or a video changes."""
