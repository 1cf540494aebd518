"""Pictures that we make. Each names its kind, so that none of the user's is taken for one."""

from dataclasses import dataclass
from typing import BinaryIO

from PIL import Image
from PIL.PngImagePlugin import PngInfo

from vlmhost.base.outputs import Kind, head


@dataclass(frozen=True)
class PictureKind:
    command: str  # that makes such pictures

    @property
    def kind(self) -> Kind:
        return Kind(
            f"a picture that `{self.command}` made",
            lambda path: _is_picture(start := head(path)) and self._mark.encode() in start,
        )

    def save(self, image: Image.Image, file: BinaryIO, format: str) -> None:
        """As PNG or JPEG."""
        chunks = PngInfo()
        chunks.add_text("Comment", self._mark)
        image.save(file, format, pnginfo=chunks, comment=self._mark)

    @property
    def _mark(self) -> str:
        return f"Made by vlmhost {self.command}"


def _is_picture(start: bytes) -> bool:
    return start.startswith((b"\x89PNG", b"\xff\xd8"))
