"""One line of the doctor's output."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, Self

from vlmhost.base.errors import VlmhostError

Status = Literal["ok", "warn", "fail"]


@dataclass(frozen=True)
class Check:
    name: str
    status: Status
    detail: str
    remedy: str | None = None

    @classmethod
    def of_error(cls, name: str, message: str, status: Status = "fail") -> Self:
        """An error's first sentence is its cause, and the rest is its remedy."""
        cause, _, remedy = message.replace("\n", " ").partition(". ")
        return cls(name, status, cause, remedy.removesuffix(".") or None)


def guarded(
    name: str, checks: Callable[[], Iterable[Check]], status: Status = "fail"
) -> Iterator[Check]:
    """The `checks`, of which the last is an error if one is raised."""
    try:
        yield from checks()
    except VlmhostError as error:
        yield Check.of_error(name, str(error), status)


def all_passed(checks: Iterable[Check]) -> bool:
    return all(check.status != "fail" for check in checks)


def rows_of(checks: Iterable[Check]) -> list[list[str]]:
    """For a table: each check, with its remedy on the next row."""
    rows = []
    for check in checks:
        rows.append([check.status, check.name, check.detail])
        if check.remedy:
            rows.append(["", "", f"-> {check.remedy}"])
    return rows
