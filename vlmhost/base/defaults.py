"""Defaults and choices that several layers need. Those of single options are in settings.py."""


class Unset(int):
    """A default that can be told from the same number given by the user."""


MODEL = "smolvlm2-500m"
WEIGHTS = "q8"
DDIR = "/data/local/tmp/vknn"
CONTEXT = 8192  # unless the model's own limit is lower
IMAGE_TOKENS = 512  # for a picture of free size: a phone's screenshot at 480 x 1056 pixels
SPLIT_FACTOR = 4  # --split allows this many times the tokens, which doubles each side
PROMPT = "Describe this image."
MAX_TOKENS = Unset(256)  # a model's preset may replace it
UNLIMITED = 2**31 - 1  # tokens; the context ends the answer
READING_MODEL = "granite-docling"
READING_TOKENS = 8192  # for one page: all of that model's context

WEIGHT_TYPES = ("f16", "q8", "q4")
ACCELERATORS = ("qnn", "openvino")  # the backends that run only the vision tower
TARGETS = ("host", "android-arm64", "android-x86_64", "static-arm64", "static-x86_64")

STATES = ("on", "off", "enabled", "disabled", "selected", "focused")  # of a view on a screen
CHECK_SECONDS = 7.0  # that a check waits for a screen

MAX_KEEP_SECONDS = 7 * 24 * 3600
MAX_FRAMES = 768  # taken from one video
MAX_VIDEO_SECONDS = 24 * 3600

PDF_PASSWORD_VARIABLE = "VLMHOST_PDF_PASSWORD"
