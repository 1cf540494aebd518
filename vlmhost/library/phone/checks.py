"""The checks that a phone and a snapshot share. One that does not hold raises."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal, ParamSpec, TypedDict, TypeVar, Unpack

from vlmhost.base.errors import CannotTellError, CheckError, InputError, VlmhostError
from vlmhost.base.files import PathLike
from vlmhost.inputs import text
from vlmhost.library.screen.evidence import save_evidence
from vlmhost.text_layer.screen.element import Element
from vlmhost.text_layer.screen.query import Query
from vlmhost.text_layer.screen.screen import Screen
from vlmhost.text_layer.screen.verdict import Verdict, listed, status_of

if TYPE_CHECKING:
    from vlmhost.library.session import Session

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")


class Matching(TypedDict, total=False):
    """The options of `vlmhost check` that loosen or narrow a match."""

    contains: bool
    regex: bool
    id: str
    near: str
    nth: int


def step(method: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
    """A failure's or an interruption's traceback leaves out our frames, which hold passwords."""

    @functools.wraps(method)
    def call(*arguments: _Parameters.args, **keywords: _Parameters.kwargs) -> _Result:
        __tracebackhide__ = True
        try:
            return method(*arguments, **keywords)
        except BaseException as error:
            del arguments, keywords
            if isinstance(error, Exception) and not isinstance(error, VlmhostError):
                raise
            raise error.with_traceback(None) from None

    return call


class Checks(ABC):
    def __init__(self, evidence: PathLike | None, secrets: Iterable[str] = ()) -> None:
        self.evidence = evidence  # the folder in which a failure is saved
        self.secrets = {secrets} if isinstance(secrets, str) else set(secrets)
        self.latest: Sequence[Verdict] = ()  # of the last check or action

    @step
    def expect(
        self,
        *labels: str,
        state: str | None = None,
        timeout: float | None = None,
        scroll: bool = False,
        **matching: Unpack[Matching],
    ) -> None:
        """Wait until all the labels are shown, in that state if one is given."""
        queries = [Query(label, state=state, **matching) for label in labels or [""]]
        self._require(self._judge(queries, timeout, scroll))

    @step
    def expect_absent(
        self,
        *labels: str,
        timeout: float | None = None,
        scroll: bool = False,
        **matching: Unpack[Matching],
    ) -> None:
        """Wait until none of the labels is shown."""
        queries = [Query(label, absent=True, **matching) for label in labels or [""]]
        self._require(self._judge(queries, timeout, scroll))

    @step
    def shows(
        self, label: str = "", *, state: str | None = None, **matching: Unpack[Matching]
    ) -> bool:
        """Whether it is shown now. "Cannot tell" raises, since `not shows(...)` would pass."""
        self.latest = (verdict,) = self._judge([Query(label, state=state, **matching)], 0, False)
        if verdict.outcome == "cannot tell":
            self._require([verdict])
        return bool(verdict)

    @step
    def text_of(
        self, label: str = "", *, timeout: float | None = None, **matching: Unpack[Matching]
    ) -> str:
        """The whole text of the one match, or of the field that it names. A password is empty."""
        query = self._for_field(Query(label, **matching))
        (verdict,) = self._require(self._judge([query], timeout, False))
        texts = {_text_of(each, verdict) for each in verdict.matches}
        if len(texts) > 1:
            reason = f"{query} has matches that differ ({listed(verdict.matches)})"
            reason += ". Choose one with --near, --nth or --id"
            self._require([Verdict(query, "fails", reason, verdict.screen, verdict.matches)])
        return texts.pop()

    @step
    def ask(self, question: str, expect: Literal["yes", "no"] = "yes") -> Literal[True]:
        """Fail unless there is good evidence for that answer. So it needs no `assert`."""
        from vlmhost.library.phone.question import judge_answer

        if expect not in ("yes", "no"):
            raise InputError(f'`expect` is "yes" or "no", not {expect!r}.')
        if not text.checked(question).strip():
            raise InputError("The question is empty. Say what you want to know about the screen.")
        session = self._session()  # first, since a download can take minutes
        self._require([judge_answer(session, self._look(), question, expect)])
        return True

    def save_latest(self) -> str:
        """Saves what the last check or action saw. Returns a line that says where, or why not."""
        if self.evidence is None or not self.latest:
            return ""
        try:
            save_evidence(self.evidence, self.latest)
        except InputError as error:
            return f"No evidence was saved. {error}"
        return f"Evidence: {Path(self.evidence)}"

    @abstractmethod
    def _judge(
        self, queries: Sequence[Query], timeout: float | None, scroll: bool
    ) -> Sequence[Verdict]: ...

    @abstractmethod
    def _look(self) -> Screen: ...

    @abstractmethod
    def _session(self) -> "Session": ...

    def _for_field(self, query: Query) -> Query:
        return query

    def _require(self, verdicts: Sequence[Verdict]) -> Sequence[Verdict]:
        self.latest = verdicts
        if all(verdicts):
            return verdicts
        kind = CheckError if status_of(verdicts) == CheckError.exit_status else CannotTellError
        error = kind("\n".join(each.message for each in verdicts))
        if note := self.save_latest():
            error.add_note(note)
        raise error


def _text_of(match: Element, verdict: Verdict) -> str:
    """A whole label is known already, so what is asked for is the field that it is a caption of."""
    query = verdict.query
    is_caption = not (query.contains or query.regex or query.id)
    field = verdict.screen.field_of(match) if is_caption or match.editable else None
    if not (field and field.node):
        return match.label
    # An empty field's text is its hint, and most trees do not say so.
    is_hint = field.node.shows_hint or (
        is_caption and match.node is field.node and match.kind == "text"
    )
    return "" if field.password or is_hint else field.node.text
