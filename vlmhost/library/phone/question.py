"""A yes-or-no question as a check. It passes where `vlmhost ask --expect` does."""

from dataclasses import dataclass
from functools import cached_property

from vlmhost.inputs.doubts import BLANK_PICTURE
from vlmhost.library.doubts import CANNOT_TELL
from vlmhost.library.screen_picture import ScreenPicture
from vlmhost.library.session import Session
from vlmhost.text_layer.screen.element import Element, quoted
from vlmhost.text_layer.screen.query import Query
from vlmhost.text_layer.screen.screen import Screen
from vlmhost.text_layer.screen.verdict import HIDDEN_SCREEN, Verdict


@dataclass(frozen=True)
class _Answered(Verdict):
    """Its query is a question, which no label is near to. Its reason says what decided."""

    @property
    def source(self) -> None:
        return None

    @cached_property
    def nearest(self) -> list[Element]:
        return []


def judge_answer(session: Session, screen: Screen, question: str, expected: str) -> Verdict:
    session.clear()
    answer = session.ask(question, [ScreenPicture.of(screen)], choices=["yes", "no"])
    query, asked = Query(question), quoted(question, 200)
    if CANNOT_TELL in answer.flags or BLANK_PICTURE in answer.flags:
        return _Answered(query, "cannot tell", f"{asked}: {answer.reason or HIDDEN_SCREEN}", screen)
    why = f": {answer.reason}" if answer.reason else ""
    reason = f"the answer to {asked} is {answer.text}{why} (by {', '.join(answer.sources)})"
    return _Answered(query, "holds" if answer.text == expected else "fails", reason, screen)
