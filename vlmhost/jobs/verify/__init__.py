"""Compares a model, as it runs on a device, with transformers in fp32. This needs torch."""
