"""Turns a checkpoint into a model file: quantisation, calibration and writing."""

REVISION_KEY = "vknn.revision"  # a file without it has revision 1
CALIBRATED_KEY = "vknn.calibrated"  # in a q4 file: 1, or 0 if it was rounded without samples

# Raise it with any fix, here or in a family, that changes what a model file holds. Cached files of
# an earlier revision are then converted again.
REVISION = 2
