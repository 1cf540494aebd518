"""The tools as an agent sees them. Their docstrings are their descriptions."""

from collections.abc import Callable
from typing import Annotated, Any, Protocol, TypeVar

from mcp.server.mcpserver import Context
from pydantic import Field

from vlmhost.base import defaults
from vlmhost.jobs.mcp.labels import Listing, Outcome
from vlmhost.jobs.mcp.screen import CheckResult, LocateResult, Screen, TextResult
from vlmhost.text_layer.screen.query import Query

Result = TypeVar("Result")
Tools = dict[str, Callable[..., Any]]

_Question = Annotated[str, Field(description="One short question about the screen.")]
_Thing = Annotated[str, Field(description='A label such as "Sign in", or a description.')]
_Split = Annotated[bool, Field(description="See small print, at several times the wait.")]
_Length = Annotated[int, Field(description="The longest answer.", ge=1, le=defaults.CONTEXT)]
_Choices = Annotated[tuple[str, ...], Field(description="The possible answers.")]
_Label = Annotated[str, Field(description="A whole label. Case and spacing do not count.")]
_Contains = Annotated[bool, Field(description="Match a part of a label too.")]
_Id = Annotated[str | None, Field(description="Only a view with this resource id.")]
_Near = Annotated[
    str | None, Field(description="Only the match beside, above or below this label.")
]
_Nth = Annotated[int | None, Field(description="Only this match, from 1, in reading order.")]
_State = Annotated[str | None, Field(description=f"One of {', '.join(defaults.STATES)}.")]
_Timeout = Annotated[float, Field(description="Seconds to wait. 0 looks once.", ge=0, le=600)]


class Run(Protocol):
    async def __call__(self, context: Context, work: Callable[[], Result]) -> Result: ...


def looking(screen: Screen, run: Run) -> Tools:
    async def ask(
        context: Context,
        question: _Question,
        split: _Split = False,
        max_tokens: _Length = int(defaults.MAX_TOKENS),
    ) -> TextResult:
        """Ask an open question about what the phone's screen shows now.

        For a yes or a no, `check` is more reliable. `flags` are reasons to doubt the text.
        """
        return await run(context, lambda: screen.ask(question, split, max_tokens))

    async def check(
        context: Context,
        question: _Question,
        choices: _Choices = ("yes", "no"),
        split: _Split = False,
    ) -> CheckResult:
        """Answer a question about the phone's screen with yes or no, or one of other choices.

        Quote a text or name a switch, and the screen's own text decides. A yes or a no that does
        not hold up is "cannot tell". The probabilities sum to 1 even if no choice fits.
        """
        return await run(context, lambda: screen.check(question, choices, split))

    async def locate(
        context: Context,
        thing: _Thing,
        split: _Split = False,
        id: _Id = None,
        near: _Near = None,
        nth: _Nth = None,
    ) -> LocateResult:
        """Find a label or a thing on the phone's screen, without touching it.

        Gives its box (left, top, right, bottom) and its centre, in the screenshot's pixels. A
        description that no label matches needs a server that was started with a model that can
        point, such as qwen3-vl-2b.
        """
        return await run(
            context, lambda: screen.locate(Query(thing, id=id, near=near, nth=nth), split)
        )

    async def read(context: Context) -> TextResult:
        """Transcribe the text on the phone's screen as Markdown. This is the slowest tool.

        `flags` say why the text is not whole. Text inside a picture may be left out.
        """
        return await run(context, screen.read)

    async def list_screen(context: Context) -> Listing:
        """List what the phone's screen shows: labels, with their ids, states and boxes.

        These are what the other tools take. `notes` say what the list may lack.
        """
        return await run(context, screen.labels.listed)

    async def expect(
        context: Context,
        label: _Label = "",
        absent: Annotated[bool, Field(description="It must not be shown.")] = False,
        state: _State = None,
        contains: _Contains = False,
        regex: Annotated[bool, Field(description="The label is a regular expression.")] = False,
        id: _Id = None,
        near: _Near = None,
        nth: _Nth = None,
        timeout: _Timeout = defaults.CHECK_SECONDS,
    ) -> Outcome:
        """Wait until the phone's screen shows a label, lacks it, or has it in a state.

        The outcome is "holds", "fails" or "cannot tell". Only the first is a pass.
        """

        def work() -> Outcome:
            query = Query(
                label,
                contains=contains,
                regex=regex,
                id=id,
                near=near,
                nth=nth,
                state=state,
                absent=absent,
            )
            return screen.labels.expect(query, timeout)

        return await run(context, work)

    by_model: Tools = {"ask": ask, "check": check, "locate": locate, "read": read}
    return by_model | {"screen": list_screen, "expect": expect}


def acting(screen: Screen, run: Run) -> Tools:
    async def tap(
        context: Context,
        thing: _Thing,
        split: _Split = False,
        id: _Id = None,
        near: _Near = None,
        nth: _Nth = None,
    ) -> LocateResult:
        """Find a label or a thing on the phone's screen, as `locate` does, and tap its centre.

        Fails without tapping if it is not found, is covered or disabled, has several matches, or
        if the screen changed meanwhile.
        """
        return await run(
            context, lambda: screen.tap(Query(thing, id=id, near=near, nth=nth), split)
        )

    async def type_text(
        context: Context,
        text: Annotated[str, Field(description="Printable ASCII, on one line.")],
        into: Annotated[str, Field(description="The field's label or hint.")] = "",
        id: _Id = None,
        near: _Near = None,
        nth: _Nth = None,
    ) -> str:
        """Replace a field's text on the phone's screen, or with no field, type at the cursor."""

        def work() -> str:
            is_named = into or any(each is not None for each in (id, near, nth))
            field = Query(into, id=id, near=near, nth=nth) if is_named else None
            return screen.labels.type(text, field, defaults.CHECK_SECONDS)

        return await run(context, work)

    async def press(
        context: Context, key: Annotated[str, Field(description="Such as back, enter or home.")]
    ) -> str:
        """Press one of the phone's keys."""
        return await run(context, lambda: screen.labels.press(key))

    async def scroll_to(context: Context, label: _Label, contains: _Contains = False) -> Outcome:
        """Scroll the list on the phone's screen down, until it shows a label or ends."""
        return await run(
            context, lambda: screen.labels.expect(Query(label, contains=contains), 0, scroll=True)
        )

    return {"tap": tap, "type": type_text, "press": press, "scroll_to": scroll_to}
