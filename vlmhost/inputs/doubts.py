"""Reasons to doubt what a model is shown. They reach `Answer.flags` by way of `Tiling.doubts`."""

BLANK_PICTURE = "blank_picture"
SHRUNK_PICTURE = "shrunk_picture"  # a long one, whose print the context has no room for
SMALL_PRINT = "small_print"  # that is not in the text layer, with no room for split tiles
CUT_PRINT = "cut_print"  # the context has room for only a part of the text layer
DROPPED_FRAMES = "dropped_frames"  # of an animation that was given as a picture
DROPPED_PAGES = "dropped_pages"  # of a document, where only one picture can be used
THINNED_VIDEO = "thinned_video"  # to fit the context
DAMAGED_VIDEO = "damaged_video"  # cut off, or with frames that cannot be decoded
