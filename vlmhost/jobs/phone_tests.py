"""pytest's hooks for the fixture `phone`: a folder for evidence, and reports with no password."""

import os
import re
import sys
from collections.abc import Callable, Generator
from pathlib import Path
from typing import Any

import pytest

from vlmhost.base.cache import fingerprint
from vlmhost.base.errors import CheckError, VlmhostError
from vlmhost.base.progress import Reporter
from vlmhost.jobs.terminal.console import printable
from vlmhost.library.phone.phone import Phone
from vlmhost.text_layer.screen.secrets import masked

_NOT_TEXT = ("style", "path", "filename")  # among the attributes of a failure's representation


class PhoneTests:
    def __init__(self, config: pytest.Config) -> None:
        self._timeout = config.getoption("vlmhost_timeout")
        named = config.getoption("vlmhost_evidence")
        self._evidence = (
            config.invocation_params.dir / named if named else config.rootpath / "phone-evidence"
        )
        self.phone = Phone(
            config.getoption("vlmhost_serial"),
            any_attached=hasattr(config, "workerinput"),
            model=config.getoption("vlmhost_model"),
            local=config.getoption("vlmhost_local"),
            reporter=_Captured(),
        )
        # The first test's setup has begun already.
        self._begin(os.environ.get("PYTEST_CURRENT_TEST", "").removesuffix(" (setup)"))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        self._begin(item.nodeid)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_call(self, item: pytest.Item) -> None:
        """With no phone the test fails. In the fixture, that would count as an error."""
        if any(each is self.phone for each in getattr(item, "funcargs", {}).values()):
            try:
                self.phone.connect()
            except VlmhostError as error:
                raise pytest.fail.Exception(str(error), pytrace=False) from None

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        """A report quotes the test's source, its arguments, its locals and its output."""
        report = yield
        if call.excinfo and call.excinfo.errisinstance(CheckError):
            report.longrepr = _edited(report.longrepr, printable)  # it quotes the screen
        elif report.failed and (note := self.phone.save_latest()):
            report.sections.append(("The phone's screen at its last check", note))
        if self.phone.secrets:
            report.longrepr = _edited(report.longrepr, self._masked)
            report.sections = [(title, self._masked(text)) for title, text in report.sections]
        return report

    def _begin(self, test: str) -> None:
        self.phone.timeout = self._timeout
        self.phone.evidence = self._evidence / folder_name(test)
        self.phone.latest = ()

    def _masked(self, text: str) -> str:
        return masked(text, self.phone.secrets)


def folder_name(test: str) -> str:
    """From a test's id. Its parameters, which can be passwords, count only in the hash."""
    file, _, name = test.partition("[")[0].partition("::")
    words = re.sub(r"\W+", "-", f"{Path(file).stem}-{name}", flags=re.ASCII)
    return f"{words[-80:]}-{fingerprint(test)[:6]}"


def _edited(part: Any, edit: Callable[[str], str]) -> Any:
    """With `edit` applied to each text in it. The structure stays, for pytest's own layout."""
    if isinstance(part, str):
        return edit(part)
    if type(part) in (list, tuple):
        return type(part)(_edited(each, edit) for each in part)
    if hasattr(part, "toterminal"):
        for name in vars(part).keys() - _NOT_TEXT:
            setattr(part, name, _edited(getattr(part, name), edit))
    return part


class _Captured(Reporter):
    """pytest shows stderr beside a failure."""

    def warn(self, text: str) -> None:
        print(printable(text), file=sys.stderr)
