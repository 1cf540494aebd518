"""The fixture `phone`. Every pytest run imports this, so the rest waits until a test asks for it.

The names of the options begin with ours, since one that a suite has too would stop its run.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

from vlmhost.base import defaults

if TYPE_CHECKING:
    from vlmhost.library.phone.phone import Phone


def pytest_addoption(parser: "pytest.Parser") -> None:
    option = parser.getgroup("vlmhost", "the fixture `phone` of vlmhost").addoption
    option(
        "--vlmhost-serial",
        action="append",
        default=[],
        metavar="SERIAL",
        help="Use this phone. Repeat it to give each xdist worker one.",
    )
    option(
        "--vlmhost-timeout",
        type=float,
        default=defaults.CHECK_SECONDS,
        metavar="SECONDS",
        help="How long checks and actions wait (default: %(default)s).",
    )
    option(
        "--vlmhost-evidence",
        metavar="DIR",
        help="Where failures are saved (default: phone-evidence in the rootdir).",
    )
    option("--vlmhost-model", default=defaults.MODEL, metavar="MODEL", help="For phone.ask.")
    option("--vlmhost-local", action="store_true", help="Run that model on this computer.")


@pytest.fixture(scope="session")
def phone(request: "pytest.FixtureRequest") -> Iterator["Phone"]:
    """An Android phone to launch apps on, tap, type and check. Each xdist worker has its own."""
    from vlmhost.jobs.phone_tests import PhoneTests

    plugins = request.config.pluginmanager
    if not (tests := plugins.get_plugin("vlmhost-phone")):  # a rerun can set the fixture up again
        plugins.register(tests := PhoneTests(request.config), "vlmhost-phone")
    with tests.phone:
        yield tests.phone
