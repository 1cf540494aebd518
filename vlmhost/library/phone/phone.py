"""A phone that a test drives."""

import weakref
from collections.abc import Sequence
from typing import TYPE_CHECKING, Self, Unpack

from vlmhost.adb import apps, input, keyboard
from vlmhost.adb.claim import Claim, claim
from vlmhost.base import defaults
from vlmhost.base.files import PathLike
from vlmhost.base.progress import Reporter
from vlmhost.library.phone import actions
from vlmhost.library.phone.checks import Checks, Matching, step
from vlmhost.library.screen.live import LiveScreen
from vlmhost.text_layer.finder import LayerFinder
from vlmhost.text_layer.screen.query import Query
from vlmhost.text_layer.screen.screen import Screen
from vlmhost.text_layer.screen.verdict import Verdict

if TYPE_CHECKING:
    from vlmhost.library.session import Session


class Phone(Checks):
    """The first free phone of `serial`, which no other `Phone` can use until this one is closed.

    With no serial it is the only one attached, or with `any_attached` the first that is free.
    Checks and actions wait up to `timeout` seconds. A failure is saved in the folder `evidence`.
    `model` is for `ask`, and runs on the phone, or with `local` on this computer.
    """

    def __init__(
        self,
        serial: str | Sequence[str] = (),
        *,
        any_attached: bool = False,
        timeout: float = defaults.CHECK_SECONDS,
        evidence: PathLike | None = None,
        model: PathLike = defaults.MODEL,
        local: bool = False,
        reporter: Reporter | None = None,
    ) -> None:
        super().__init__(evidence)
        self.timeout = timeout
        self._serials = [serial] if isinstance(serial, str) else list(serial or ())
        self._any_attached = any_attached
        self._reporter = reporter or Reporter()
        self._finder = LayerFinder(self._reporter)
        self._model, self._local = model, local
        self._asking: Session | None = None
        self._held: tuple[Claim, LiveScreen] | None = None
        self._field_ids: dict[Query, str] = {}  # of those typed into, whose hints are then gone

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def serial(self) -> str:
        return self._live().link.serial

    @step
    def connect(self) -> None:
        """Take a phone now, instead of at the first use."""
        self._live()

    def close(self) -> None:
        """Leave the phone to others. A further use takes it again."""
        if self._asking:
            self._asking.close()
            self._asking = None
        if self._held:
            self._held[0].release()
            self._held = None

    @step
    def launch(self, app: str, *, clear: bool = False) -> None:
        """Start a package, or PACKAGE/ACTIVITY, anew. `clear` deletes its data first."""
        self._field_ids.clear()
        apps.launch(self._live().link, app, clear=clear)

    @step
    def tap(
        self,
        label: str = "",
        *,
        timeout: float | None = None,
        scroll: bool = False,
        **matching: Unpack[Matching],
    ) -> None:
        """Wait for exactly one match that is enabled and not covered, and tap it."""
        query = Query(label, **matching)
        self._require([actions.tap(self._live(), query, self._seconds(timeout), scroll)])

    @step
    def type(
        self,
        text: str,
        into: str = "",
        *,
        secret: bool = False,
        timeout: float | None = None,
        scroll: bool = False,
        **matching: Unpack[Matching],
    ) -> None:
        """Replace the text of the field that `into` names, or with no field type at the cursor.

        The text counts as a password, unless the field turns out to be a plain one.
        """
        is_new = isinstance(text, str) and text not in self.secrets
        if is_new:
            self.secrets.add(text)
        input.check_typable(text)
        named = Query(into, **matching) if into or matching else None
        query = named and self._for_field(named)
        verdict = actions.type_into(self._live(), text, query, self._seconds(timeout), scroll)
        if is_new and not secret and actions.is_plain(verdict):
            self.secrets.remove(text)
        self._require([verdict])
        if named and (field_id := verdict.matches[0].id):
            self._field_ids[named] = field_id

    @step
    def press(self, *keys: str | int) -> None:
        """Keys by name, such as "back", "enter" or "home", or by Android's number."""
        input.press(self._live().link, *keys)

    @step
    def hide_keyboard(self) -> None:
        """Press Back, but only if the keyboard is shown."""
        keyboard.hide(self._live().link)

    @step
    def scroll_to(
        self, label: str = "", *, timeout: float | None = None, **matching: Unpack[Matching]
    ) -> None:
        """Scroll down until it is shown."""
        self.expect(label, timeout=timeout, scroll=True, **matching)

    def _judge(
        self, queries: Sequence[Query], timeout: float | None, scroll: bool
    ) -> Sequence[Verdict]:
        return self._live().wait(queries, self._seconds(timeout), scroll)

    def _look(self) -> Screen:
        return self._live().look(insist=True)

    def _session(self) -> "Session":
        from vlmhost.library.session import Session

        serial = self.serial  # which ends a session whose link was lost
        self._asking = self._asking or Session(
            self._model, serial=serial, local=self._local, reporter=self._reporter
        )
        return self._asking

    def _for_field(self, query: Query) -> Query:
        """A hint goes when its field is typed into. The field's id then stands in for it."""
        if query not in self._field_ids:
            return query
        by_id = Query(id=self._field_ids[query])
        by_label, found = self._judge([query, by_id], 0, False)
        return by_id if not by_label and len(found.matches) == 1 else query

    def _seconds(self, timeout: float | None) -> float:
        return self.timeout if timeout is None else timeout

    def _live(self) -> LiveScreen:
        """After a lost link it takes the same phone again, since a test cannot change phones."""
        if self._held and not self._held[0].renew():
            self._serials = [self._held[0].link.serial]
            self.close()
        if not self._held:
            ours = claim(self._serials, any_attached=self._any_attached, reporter=self._reporter)
            live = LiveScreen(ours.link, self._reporter, self._finder)
            live.secrets = self.secrets
            self._held = ours, live
            weakref.finalize(self, ours.release)
        return self._held[1]
