"""A stand-in for Android's framework, behind the rig's real adbd. It replays one app."""
