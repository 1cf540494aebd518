"""A JSON Schema that an answer must fit.

llguidance enforces most of it while decoding, a guard adds what a grammar cannot say, and
jsonschema checks the finished answer against all of it. Importing those takes a while, so this
module does it only when there is a schema.

The model is not shown the schema: bench/schema_shape.py finds that this makes answers worse.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, Self, runtime_checkable

from vlmhost.base.errors import InputError, ModelError, SchemaError
from vlmhost.constraints.masking import masker_of
from vlmhost.inputs import text
from vlmhost.modelfile.info import ModelInfo
from vlmhost.protocol import Masker

if TYPE_CHECKING:
    from vlmhost.constraints.schema_guard import Vocabulary

# The keywords that say what an answer is.
_SHAPING = {"type", "enum", "const", "properties", "items", "$ref", "allOf", "anyOf", "oneOf"}


@runtime_checkable
class PydanticModel(Protocol):
    """A subclass of pydantic's BaseModel, which we need not import."""

    def model_json_schema(self) -> dict[str, Any]: ...

    def model_validate_json(self, json_data: str) -> Any: ...


class Schema:
    def __init__(self, document: Mapping[str, Any], name: str = "the schema") -> None:
        from vlmhost.constraints import schema_grammar, schema_normal, schema_validator

        self.document = document
        self.question: str | None = None  # to ask if the user gives none: that of --fields
        self._name = name
        self._model: PydanticModel | None = None
        if not isinstance(document, Mapping):
            raise self._refusal('it must be an object, such as {"type": "string"}')
        with self._explained():
            self.root = schema_normal.normalise(document)  # in the normal form
            text.checked(json.dumps(self.root, ensure_ascii=False), "The schema")
            if document and not _SHAPING & document.keys():  # an example, or a wrapped schema
                raise self._refusal('it has no "type", so it would allow anything. Add one')
            schema_validator.check_usable(self.root)
            self._grammar = schema_grammar.Grammar(self.root)

    @classmethod
    def from_file(cls, path: Path) -> Self:
        return cls.from_json(text.read_file(path, text.MAX_BYTES), str(path))

    @classmethod
    def from_json(cls, source: str, name: str = "the schema") -> Self:
        try:
            document = json.loads(source)
        except ValueError as error:
            raise InputError(f"Cannot use {name}: it is not valid JSON ({error}).") from error
        except RecursionError:
            raise InputError(f"Cannot use {name}: it has too many levels. Flatten it.") from None
        return cls(document, name)

    @classmethod
    def from_model(cls, model: PydanticModel) -> Self:
        """Its answers are parsed into instances of `model`, whose own validators must pass too."""
        try:
            document = model.model_json_schema()
        except (TypeError, RuntimeError) as error:  # what pydantic's errors derive from
            cause = str(error).splitlines()[0]
            raise InputError(f"Cannot use {model!r}: it has no JSON Schema ({cause}).") from error
        schema = cls(document)
        schema._model = model
        return schema

    @property
    def enforced(self) -> dict[str, Any]:
        """As much of it as a grammar can enforce, in the normal form."""
        return self._grammar.enforced

    @cached_property
    def outline(self) -> list[str]:
        from vlmhost.constraints.schema_outline import outline

        return outline(self.enforced)

    def masker(self, vocabulary: "Vocabulary") -> Masker:
        """The masks for one answer."""
        from vlmhost.constraints.schema_guard import Guard

        with self._explained():
            masker = masker_of(lambda: Guard(self.root, self._grammar, vocabulary))

        def mask(answer: Sequence[int]) -> bytes:
            with self._explained():
                return masker(answer)

        return mask

    def parse(self, answer: str, finish_reason: str) -> Any:
        """The value of an answer. Raises SchemaError if it does not fit."""
        from vlmhost.constraints.schema_validator import misfit, validated

        if finish_reason != "stop":
            raise SchemaError(
                "The answer is unfinished, so it does not fit the schema. "
                "Allow more tokens, or set maxLength and maxItems."
            )
        value = validated(self.root, answer)
        if self._model is None:
            return value
        from pydantic import ValidationError

        try:
            return self._model.model_validate_json(answer)
        except ValidationError as error:
            first = error.errors()[0]
            raise misfit(".".join(map(str, ("$", *first["loc"]))), first["msg"]) from error

    @contextmanager
    def _explained(self) -> Iterator[None]:
        from vlmhost.constraints.schema_normal import UnusableSchemaError

        try:
            yield
        except UnusableSchemaError as error:
            raise self._refusal(str(error)) from None

    def _refusal(self, cause: str) -> InputError:
        return InputError(f"Cannot use {self._name}: {cause}.")


def vocabulary_of(model: ModelInfo) -> "Vocabulary":
    """This takes most of a second, so keep it."""
    from llguidance import LLTokenizer

    from vlmhost.constraints.schema_guard import Vocabulary

    try:
        return Vocabulary(LLTokenizer(model.text.tokenizer, eos_token=list(model.end_tokens)))
    except ValueError as error:
        raise ModelError(
            f"The tokenizer of {model.name} cannot follow a schema: {error}."
        ) from error
