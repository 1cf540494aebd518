"""A chat as a JSON file. It holds the pictures themselves, so it outlives their paths."""

import base64
import dataclasses
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from vlmhost.base.errors import InputError
from vlmhost.base.outputs import Kind
from vlmhost.base.settings import Generation
from vlmhost.inputs.attachment import Attachment
from vlmhost.inputs.pictures import Picture
from vlmhost.inputs.text import checked
from vlmhost.inputs.videos import Clip
from vlmhost.jobs.chat import saved_layers, saved_videos
from vlmhost.library.model import Model
from vlmhost.library.session import Turn
from vlmhost.preprocess import layer_of

FORMAT = "vlmhost-chat"
VERSION = 3  # 2 adds min_p and the penalties to the settings, and 3 the pictures' text layers

_T = TypeVar("_T")


@dataclass(frozen=True)
class SavedChat:
    model: str
    system: str | None
    generation: Generation
    turns: list[Turn]
    pending: list[Attachment]  # attached, but not asked about yet


def dump(chat: SavedChat) -> str:
    document = {
        "format": FORMAT,
        "version": VERSION,
        "model": chat.model,
        "system": chat.system,
        "settings": dataclasses.asdict(chat.generation),
        "turns": [
            {
                "question": turn.question,
                "pictures": list(map(_entry, turn.attachments)),
                "answer": turn.answer,
            }
            for turn in chat.turns
        ],
        "pending": list(map(_entry, chat.pending)),
    }
    return json.dumps(document, indent=2) + "\n"


def _is_saved_chat(path: Path) -> bool:
    try:
        _read(path)
    except InputError:
        return False
    return True


KIND = Kind("a saved chat", _is_saved_chat)


def load(path: Path, model: Model) -> SavedChat:
    """The pictures are tiled for `model`."""
    document = _read(path)

    def attachment(entry: Any) -> Attachment:
        """With the layer that it had, or with none, so that the prompts are what they were."""
        has_layer = "text_layer" in entry and model.pictures.text_layer
        layer = saved_layers.load(entry["text_layer"]) if has_layer else False
        split = _typed(bool, entry["split"])
        return model.pictures.attach(_source(entry), split=split, text_layer=layer)

    def attachments(entries: object) -> list[Attachment]:
        return list(map(attachment, _typed(list, entries)))

    def text(value: object) -> str:
        return checked(_typed(str, value), f"A text in {path}")

    try:
        if _typed(int, document["version"]) > VERSION:
            raise InputError(f"{path} was saved by a newer vlmhost. Upgrade to open it.")
        return SavedChat(
            _typed(str, document["model"]),
            None if document["system"] is None else text(document["system"]),
            Generation(**document["settings"]),
            [
                Turn(
                    text(turn["question"]),
                    tuple(attachments(turn["pictures"])),
                    text(turn["answer"]),
                )
                for turn in _typed(list, document["turns"])
            ],
            attachments(document["pending"]),
        )
    except (KeyError, TypeError, ValueError) as error:
        detail = f"{error} is missing" if isinstance(error, KeyError) else error
        raise InputError(
            f"Cannot load {path}: it is damaged ({detail}). Load another copy."
        ) from error


def _entry(attachment: Attachment) -> dict[str, Any]:
    source = attachment.picture
    entry: dict[str, Any] = {"name": source.name, "split": attachment.split}
    if layer := layer_of(attachment.tiling):
        entry["text_layer"] = saved_layers.dump(layer)
    if isinstance(source, Clip):
        return entry | {"video": saved_videos.dump(source)}
    if source.is_uncompressed:  # as a screenshot may be
        source = Picture.from_image(source.decode())
    return entry | {"data": base64.b64encode(source.data).decode()}


def _source(entry: Any) -> Picture | Clip:
    name = _typed(str, entry["name"])
    if "video" in entry:
        return saved_videos.load(name, entry["video"])
    return Picture(name, base64.b64decode(entry["data"], validate=True))


def _read(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            start = file.read(64)
            # Only what starts like a JSON object is read whole, in UTF-8 or UTF-16, BOM or not.
            opens_an_object = start.lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n").startswith(b"{")
            document = json.loads(start + file.read()) if opens_an_object else {}
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"Cannot load {path}: it is not valid JSON ({error}). Load another copy."
        ) from error
    if document.get("format") != FORMAT:
        raise InputError(f"{path} is not a saved chat. Name a file that /save wrote.")
    return dict(document)


def _typed(kind: type[_T], value: object) -> _T:
    if not isinstance(value, kind):
        raise TypeError(f"expected {kind.__name__}, found {type(value).__name__}")
    return value
