"""From the JSON that the model wrote to the answer and its fields."""

import json
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

from vlmhost.base.errors import SchemaError
from vlmhost.constraints.schema import Schema
from vlmhost.constraints.schema_validator import validated
from vlmhost.fields import leaves
from vlmhost.fields.as_printed import as_printed, named_parts
from vlmhost.fields.candidate import Outcome
from vlmhost.fields.conversion import for_sheet
from vlmhost.fields.document import Document
from vlmhost.fields.field import NOT_ON_PAGE, UNCONVERTED, Extracted, Field
from vlmhost.fields.leaves import Leaf, spelling
from vlmhost.fields.question import Question
from vlmhost.fields.resolver import Resolver, Score
from vlmhost.fields.roles import Role

ScoreAfter = Callable[[str, Sequence[str]], Sequence[float]]
"""For an answer that begins with the text, the log-probability of each of these after it."""


class MisfitError(Exception):
    """What the model wrote cannot be converted so that it fits the user's schema."""

    def __init__(self, names: Collection[str]) -> None:
        self.names = names  # of the fields at fault, if that is known


@dataclass(frozen=True)
class Extraction:
    schema: Schema
    document: Document
    date_order: str | None = None
    question: str = ""

    @cached_property
    def draft_schema(self) -> Schema:
        """The one that the model writes to."""
        has_pictures, is_document = bool(self.document.pages), self.document.is_document
        return as_printed(self.schema, has_pictures=has_pictures, is_document=is_document)

    @cached_property
    def may_change(self) -> bool:
        """Whether the answer can differ from what the model writes, and so has to be held back."""
        named = {role for role, _ in named_parts(self.schema.root)} - {Role.UNKNOWN, Role.JUDGEMENT}
        return self.draft_schema is not self.schema or (self.document.is_known and bool(named))

    def resolve(
        self, draft: str, score: ScoreAfter, unconverted: Collection[str] = ()
    ) -> Extracted:
        """Raises MisfitError. `unconverted` names the fields that made an earlier draft do so."""
        try:
            validated({}, draft)
            tree = leaves.read(draft)
            written = leaves.write(tree, {})
        except (SchemaError, RecursionError):  # such as a number too large to be read
            raise MisfitError(()) from None

        def score_in_place(leaf: Leaf, values: Sequence[str]) -> Sequence[float]:
            return score(written[: leaf.start], values)

        found = leaves.leaves_of(tree, self.schema.root)
        resolver = self._resolver(found, score_in_place)
        outcomes = [(leaf, resolver.resolve(leaf)) for leaf in found]
        if self.document.is_known and self.document.is_complete:
            outcomes = _without_absent_groups(outcomes)
        text = leaves.write(tree, {leaf.path: each.value for leaf, each in outcomes})
        try:
            validated(self.schema.root, text)
        except SchemaError:
            raise MisfitError([a.name for a, b in outcomes if UNCONVERTED in b.flags]) from None
        return Extracted(text, self._fields(outcomes, unconverted))

    def describe(self, answer: str) -> dict[str, Field]:
        """The fields of an answer that stays as it is."""
        try:
            found = leaves.leaves_of(leaves.read(answer), self.schema.root)
        except RecursionError:
            return {}
        resolver = self._resolver(found, lambda *_: ())
        return self._fields([(leaf, resolver.describe(leaf)) for leaf in found], ())

    def _resolver(self, found: Sequence[Leaf], score: Score) -> Resolver:
        question = Question(self.question, {key for leaf in found for key in leaf.keys})
        return Resolver(self.document, self.date_order, question, score)

    def _fields(
        self, outcomes: Sequence[tuple[Leaf, Outcome]], unconverted: Collection[str]
    ) -> dict[str, Field]:
        fields = {}
        for leaf, outcome in outcomes:
            is_guess = leaf.name in unconverted and not outcome.found
            fields[leaf.name] = Field(
                value=json.loads(spelling(outcome.value)),
                text=for_sheet(outcome.value),
                flags=tuple(dict.fromkeys([*outcome.flags, *[UNCONVERTED] * is_guess])),
                alternatives=tuple(map(for_sheet, outcome.alternatives)),
                **(self.document.place(outcome.found.span) if outcome.found else {}),
            )
        return fields


def _without_absent_groups(outcomes: Sequence[tuple[Leaf, Outcome]]) -> list[tuple[Leaf, Outcome]]:
    """An object or an array that may be null is null if the page has none of its values."""
    present = {
        leaf.path[:depth]
        for leaf, outcome in outcomes
        if outcome.value is not None and NOT_ON_PAGE not in outcome.flags
        for depth in range(len(leaf.path))
    }
    kept = {}
    for leaf, outcome in outcomes:
        groups = (leaf.outer(n) for n in range(1, len(leaf.path)) if leaf.path[:n] not in present)
        if group := next((each for each in groups if each.accepts(None)), None):
            leaf, outcome = group, Outcome(None, flags=(NOT_ON_PAGE,))
        kept[leaf.path] = leaf, outcome
    return list(kept.values())
