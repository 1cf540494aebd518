"""Videos as they are given, and the frames that are taken from them."""

import io
import math
import os
import re
import struct
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, Self

from PIL import Image

from vlmhost.base.errors import InputError, VlmhostError
from vlmhost.base.extras import require_extra
from vlmhost.base.formatting import format_time
from vlmhost.base.settings import FrameChoice
from vlmhost.inputs import doubts, near_names
from vlmhost.inputs.blank import is_blank
from vlmhost.inputs.picture_formats import UnusablePictureError, open_header
from vlmhost.inputs.pictures import ON_DEVICE, Picture, header_of

if TYPE_CHECKING:
    from vlmhost.inputs.video_file import VideoFile

_PLAYABLE = ("GIF", "PNG")  # the animations that FFmpeg decodes
_NAME = re.compile(
    r"\.(mp4|m4v|mov|3gp|3g2|webm|mkv|avi|mts|m2ts?|mpe?g|vob|tod|flv|wmv|asf|ogv)\Z", re.IGNORECASE
)


@dataclass(frozen=True)
class Video:
    """A video, to give wherever a picture can be given.

    `source` is a path, "device:PATH", a file's bytes, or a binary file that can seek. The others
    are the options --frames, --from and --to. A time is in seconds, or a string such as "1:30".
    """

    source: str | os.PathLike[str] | bytes | BinaryIO = field(repr=False)
    frames: int | None = None
    start: str | float | None = None
    end: str | float | None = None

    def __post_init__(self) -> None:
        if not (isinstance(self.source, str | os.PathLike | bytes) or hasattr(self.source, "seek")):
            raise InputError(
                f"A video is a path, bytes or a binary file, not {type(self.source).__name__}."
            )
        FrameChoice(self.frames, self.start, self.end)  # which checks them

    @classmethod
    def of(cls, source: str | os.PathLike[str] | BinaryIO, choice: FrameChoice) -> Self:
        return cls(source, choice.frames, choice.start, choice.end)

    @property
    def name(self) -> str:
        if isinstance(self.source, str | os.PathLike):
            return os.fspath(self.source)
        return name if isinstance(name := getattr(self.source, "name", None), str) else "the video"

    @property
    def is_on_device(self) -> bool:
        return isinstance(self.source, str) and self.source.startswith(ON_DEVICE)

    def checked(self) -> Self:
        """Refuse a bad file now, before a model is loaded for it."""
        if not self.is_on_device:
            with self.opened() as file:
                self.chosen(file)
        return self

    def decode(self) -> Image.Image:
        """The middle frame, which stands for the video on a page."""
        with self.opened() as file:
            chosen = self.chosen(file)
            return file.frame_at(chosen[len(chosen) // 2] / file.rate)

    @contextmanager
    def opened(self) -> Iterator["VideoFile"]:
        """Whatever goes wrong with the file meanwhile is explained, under its name."""
        require_extra("video", "av")
        from av import FFmpegError

        from vlmhost.inputs.video_file import VideoFile
        from vlmhost.inputs.video_track import VideoTrack

        try:
            with ExitStack() as stack:
                file = self._file(stack)
                _refuse_picture(file)
                yield VideoFile(stack.enter_context(closing(VideoTrack(file))))
        except UnusablePictureError as error:
            raise self._refusal(str(error)) from None
        except FFmpegError as error:
            cause = f"it is truncated or damaged ({error.strerror}). Copy it again"
            raise self._refusal(cause) from error

    def chosen(self, file: "VideoFile") -> range:
        """The numbers of the frames that show between --from and --to."""
        start, end = FrameChoice(self.frames, self.start, self.end).span()
        first = math.ceil(start * file.rate)
        if start >= file.count / file.rate:
            raise InputError(
                f"{self.name} ends at {format_time(file.duration)}. Give an earlier --from."
            )
        first = min(first, file.count - 1)
        stop = file.count if end is None else min(math.ceil(end * file.rate), file.count)
        return range(first, max(stop, first + 1))

    def _file(self, stack: ExitStack) -> BinaryIO:
        if isinstance(self.source, bytes):
            return io.BytesIO(self.source)
        if not isinstance(self.source, str | os.PathLike):
            file = self.source
            if isinstance(file, io.TextIOBase) or file.closed or not file.seekable():
                raise self._refusal("it is not an open binary file that can seek. Give its path")
            return file
        if self.name == "-" or (os.path.exists(self.name) and not os.path.isfile(self.name)):  # noqa: PTH110, PTH113
            raise self._refusal("a video must be an ordinary file. Save it as one")
        try:
            return stack.enter_context(Path(self.name).open("rb"))
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", None) or error
            raise self._refusal(f"{cause}. {near_names.remedy(self.name)}") from error

    def _refusal(self, cause: str) -> InputError:
        return InputError(f"Cannot use {self.name}: {cause}.")


@dataclass(frozen=True)
class Clip:
    """The frames that were taken from a video, at the size at which a model sees them."""

    name: str
    size: tuple[int, int]  # of the first of these frames in the video, upright
    duration: float  # of the whole video
    scheme: str  # of the preprocessing that sized the frames
    times: tuple[float, ...]
    frames: tuple[Image.Image, ...] = field(repr=False)
    is_thinned: bool = False
    is_damaged: bool = False

    def __hash__(self) -> int:
        return hash((self.name, self.times))

    def doubts(self) -> list[str]:
        found = {
            doubts.BLANK_PICTURE: all(is_blank(self._reshaped(each)) for each in self.frames),
            doubts.THINNED_VIDEO: self.is_thinned,
            doubts.DAMAGED_VIDEO: self.is_damaged,
        }
        return [doubt for doubt, applies in found.items() if applies]

    def decode(self) -> Image.Image:
        """The middle frame, in the video's own shape."""
        return self._reshaped(self.frames[len(self.frames) // 2])

    def shape_of(self, frame: Image.Image) -> tuple[int, int]:
        """A frame whose size differs from the first's was sized for a shape of its own."""
        return self.size if frame.size == self.frames[0].size else frame.size

    def _reshaped(self, frame: Image.Image) -> Image.Image:
        width, height = self.shape_of(frame)
        scale = Fraction(max(frame.size), max(width, height))
        return frame.resize((math.ceil(width * scale), math.ceil(height * scale)))


def videos_from_arguments(arguments: Sequence[str], choice: FrameChoice) -> list[Video]:
    """Check what `--video` names."""
    if not arguments and choice != FrameChoice():
        raise InputError("--frames, --from and --to are for a video. Give one with --video.")
    return [Video.of(argument, choice).checked() for argument in arguments]


def animation_notice(picture: Picture) -> str | None:
    """What to say of an animation that is given as a picture."""
    with header_of(picture, picture.name) as image:
        if not _is_animation(image):
            return None
        remedy = " For all of it, use --video." if image.format in _PLAYABLE else ""
    return f"{picture.name} is animated, and only its first frame is used.{remedy}"


def has_video_name(path: str) -> bool:
    """For picking videos out of a folder. Reading one goes by its content."""
    return bool(_NAME.search(path))


def _is_animation(image: Image.Image) -> bool:
    """The further frames of other formats are pages, depth maps or a second eye's view."""
    with suppress(OSError, IndexError, struct.error):  # its first frame may still be whole
        return image.format in (*_PLAYABLE, "WEBP", "AVIF") and getattr(image, "is_animated", False)
    return False


def _refuse_picture(file: BinaryIO) -> None:
    """FFmpeg would open some as a video of one frame, and of a HEIC only one tile."""
    file.seek(0)
    try:
        image = open_header(file)
        is_video = image.format in _PLAYABLE and _is_animation(image)
    except VlmhostError:
        raise
    except Exception:  # Pillow's decoders raise all kinds
        return
    if not is_video:
        raise UnusablePictureError("it is a picture. Give it as one, with --image or /img")
