"""`vlmhost doctor`: what is wrong with this computer or a device, and how to mend it."""
