"""Puts a fine-tune together with its base: an adapter, or a checkpoint that lacks some files."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property

from vlmhost.base.errors import InputError, ModelError
from vlmhost.base.progress import Reporter
from vlmhost.families import assembled, family_of
from vlmhost.families.checkpoint import ADAPTER_CONFIG, ADAPTER_WEIGHTS, Checkpoint
from vlmhost.models.adapter_base import is_another_model
from vlmhost.models.sources import Folder, Source

_MODEL_CARD = "README.md"
_NAME_BOTH = "give the base as --model and the adapter as --adapter"


class Resolved(Source):
    """A source with all that it needs from others. For an ordinary checkpoint that is nothing."""

    def __init__(
        self,
        model: Source,
        adapter: Source | None,
        locate: Callable[[str], Source],
        reporter: Reporter,
    ) -> None:
        """`locate` finds the base that a fine-tune names."""
        self.name = f"{model.name}+{adapter.name}" if adapter else model.name
        self._model = model
        self._adapter = adapter
        self._locate = locate
        self._reporter = reporter

    def identity(self) -> object:
        # Only a folder is looked into: whether a hub id is an adapter would take a request.
        if self._adapter:
            return {"base": self._model.identity(), "adapter": self._adapter.identity()}
        if isinstance(self._model, Folder) and self._model.is_adapter():
            return [each.identity() for each in self._pair if each]
        return self._model.identity()

    def described(self) -> Checkpoint:
        return self._checkpoint

    def readable(self) -> Checkpoint:
        checkpoint = self._checkpoint  # first, to refuse what it can before a long download
        if self._adapter:
            self._check_base(self._adapter)
        self._pair[0].readable()
        return checkpoint

    def on_disk(self) -> Checkpoint:
        checkpoint = self._checkpoint
        self._pair[0].on_disk()
        return checkpoint

    def offline(self) -> Source | None:
        def locate(name: str) -> Source:
            if source := self._locate(name).offline():
                return source
            raise ModelError(f"{name} is not downloaded.")

        model, adapter = self._model.offline(), self._adapter and self._adapter.offline()
        if model is None or (self._adapter and adapter is None):
            return None
        return Resolved(model, adapter, locate, self._reporter)

    @cached_property
    def _pair(self) -> tuple[Source, Source | None]:
        """The source of the weights, and the adapter, if there is one."""
        if self._adapter or not self._model.is_adapter():
            return self._model, self._adapter
        if not (base := _base_of_adapter(self._model)):
            raise InputError(f"{self.name} is an adapter that names no base, so {_NAME_BOTH}.")
        with self._explained_base(base):
            return self._locate(base), self._model

    @cached_property
    def _checkpoint(self) -> Checkpoint:
        base, adapter = self._pair
        if adapter is None:
            return self._completed(base)

        from vlmhost.convert.adapter import Adapter  # these bring numpy
        from vlmhost.convert.merge import Merged

        files = adapter.described()
        if not files.json(ADAPTER_CONFIG):
            raise InputError(
                f"{files.name} is no adapter, as it has no {ADAPTER_CONFIG}. Name the folder that "
                "peft saved, or give a whole checkpoint as --model."
            )
        lora = Adapter(files.folder, f"the adapter {files.name}")
        lora.check_options()
        if self._adapter:
            checkpoint = self._completed(base)
        else:
            with self._explained_base(base.name):
                checkpoint = self._completed(base)
        if not adapter.fetch(ADAPTER_WEIGHTS):
            raise lora.refusal(
                f"it has no {ADAPTER_WEIGHTS}, and pickles are never read. Save it again with peft"
            )
        return Merged(checkpoint, lora, self.name)

    def _completed(self, source: Source) -> Checkpoint:
        """The checkpoint, with its base's tokenizer or processor if it has none of its own."""
        if source.is_adapter():
            raise InputError(
                f"{source.name} is an adapter itself, and only one can be merged. Merge it with "
                "peft first."
            )
        checkpoint = source.described()
        family_of(checkpoint)
        if not (missing := assembled.missing_file(checkpoint)):
            return checkpoint
        remedy = "Copy it from the model that was fine-tuned"
        if not (base := _base_of_checkpoint(source)):
            raise checkpoint.refusal(f"it has no {missing}, and names no base model. {remedy}")
        try:
            parts = [checkpoint, self._locate(base).described()]
        except (InputError, ModelError) as error:
            raise checkpoint.refusal(
                f"it has no {missing}, and its base model, {base}, cannot supply it "
                f"({str(error).partition('. ')[0]}). {remedy}"
            ) from error
        completed = assembled.Assembled(checkpoint, parts, checkpoint.name)
        if absent := assembled.missing_file(completed):
            raise checkpoint.refusal(f"neither it nor its base, {base}, has a {absent}. {remedy}")
        self._reporter.note(f"{source.name} has no {missing}, so it gets that of {base}.")
        return completed

    def _check_base(self, adapter: Source) -> None:
        name = _base_of_adapter(adapter)
        try:
            base = self._locate(name)
        except InputError:  # a path on the machine that trained it
            base = None
        if is_another_model(self._model, base, name):
            raise ModelError(
                f"{adapter.name} was trained on {base.name if base else name}, not on "
                f"{self._model.name}. Give the model that it was trained on. If these are two "
                f"names of one model, correct base_model_name_or_path in {ADAPTER_CONFIG}."
            )

    @contextmanager
    def _explained_base(self, base: str) -> Iterator[None]:
        try:
            yield
        except (InputError, ModelError) as error:
            kind = InputError if isinstance(error, InputError) else ModelError
            raise kind(
                f"{self.name} is an adapter for {base}, which cannot be used. {error} "
                f"To choose its base yourself, {_NAME_BOTH}."
            ) from error


def _base_of_adapter(adapter: Source) -> str:
    return str(adapter.described().json(ADAPTER_CONFIG).get("base_model_name_or_path") or "")


def _base_of_checkpoint(source: Source) -> str:
    """Trainers name it in the model card, and transformers 4 also did in config.json."""
    from huggingface_hub import metadata_load

    checkpoint = source.described()
    named = None
    if source.fetch(_MODEL_CARD):
        with checkpoint.reading(_MODEL_CARD):
            named = (metadata_load(checkpoint.folder / _MODEL_CARD) or {}).get("base_model")
    if isinstance(named, list):  # several are the parents of a merge, which share their files
        named = named[0] if named else None
    return str(named or checkpoint.json("config.json").get("_name_or_path") or "")
