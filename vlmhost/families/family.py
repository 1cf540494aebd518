"""What a family declares in its `__init__.py`, and the modules of its folder.

    convert.py      `metadata` and `steps`: the model file's keys, templates and tensors
    preprocess.py   `make_tiles` and `count_tokens`, if it has a `tiling`; and `runner_tiling`, if
                    the runner's image/tiler.cpp makes the same tiles
    video.py        a `VideoFormat`, if it has a `tiling` and takes videos
    pointing.py     a `PointingFormat`, if it has a `pointing`
    reference.py    `REFERENCE`, the class that runs it in transformers, unless it is a text model
    synthetic.py    `files`, if its synthetic models need tokens or a processor of their own

They are imported only when they are needed: converting brings numpy, and a reference torch.
"""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, cast

if TYPE_CHECKING:
    from PIL.Image import Image

    from vlmhost.families.alias import Alias, Config
    from vlmhost.families.pointing_format import PointingFormat
    from vlmhost.families.preset import Preset
    from vlmhost.families.recipe import Recipe
    from vlmhost.families.reference import Reference
    from vlmhost.families.synthetic_files import SyntheticFiles
    from vlmhost.families.video_format import VideoFormat
    from vlmhost.inputs.tiles import Preprocessing, Tiling
    from vlmhost.modelfile.info import Metadata, ModelInfo
    from vlmhost.modelfile.think_block import ThinkFormat
    from vlmhost.modelfile.tool_calls import CallFormat


@dataclass(frozen=True)
class Family:
    package: str
    _: KW_ONLY
    model_types: tuple[str, ...]  # the values of `model_type` in config.json that it converts
    aliases: "Mapping[str, Alias]" = field(default_factory=dict)
    rank: int = 100  # `vlmhost models` lists the lowest first

    # A model file asks for these by name, so one family can use another's.
    tiling: str | None = None
    pointing: str | None = None
    # The layers and width of each tower, under its `tiling`, that was measured at --precision low.
    low_precision_towers: tuple[tuple[int, int], ...] = ()

    # These are recognised by vocabulary and chat template, in a model of any architecture.
    thoughts: "ThinkFormat | None" = None
    calls: "CallFormat | None" = None
    preset_of: "Callable[[ModelInfo], Preset | None]" = lambda model: None

    @property
    def name(self) -> str:
        return self.package.rpartition(".")[2]

    @property
    def recipe(self) -> "Recipe":
        return cast("Recipe", self._module("convert"))

    @property
    def make_tiles(self) -> "Callable[[Image, Preprocessing, bool], Tiling]":
        return self._module("preprocess").make_tiles  # type: ignore[no-any-return]

    @property
    def count_tokens(self) -> "Callable[[tuple[int, int], Preprocessing, bool], int]":
        return self._module("preprocess").count_tokens  # type: ignore[no-any-return]

    @property
    def runner_tiling(
        self,
    ) -> "Callable[[Preprocessing], tuple[Metadata, list[tuple[int, int]]]] | None":
        """Gives the model file's keys for that, and the grids that a picture can be split into."""
        return getattr(self._module("preprocess"), "runner_tiling", None)

    @property
    def video(self) -> "VideoFormat | None":
        return self._module("video") if self._has("video") else None

    @property
    def pointing_format(self) -> "PointingFormat":
        return cast("PointingFormat", self._module("pointing"))

    @property
    def reference(self) -> "type[Reference]":
        from vlmhost.families.reference import Reference

        return self._module("reference").REFERENCE if self._has("reference") else Reference

    def synthetic_files(self, config: "Config") -> "SyntheticFiles":
        from vlmhost.families.synthetic_files import SyntheticFiles

        own = self._has("synthetic")
        return self._module("synthetic").files(config) if own else SyntheticFiles()

    def _has(self, module: str) -> bool:
        return find_spec(f"{self.package}.{module}") is not None

    def _module(self, module: str) -> Any:
        return import_module(f"{self.package}.{module}")
