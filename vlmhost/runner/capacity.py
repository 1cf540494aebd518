"""How many requests a runner can take. Nothing else decides that, and nothing waits here."""

import threading
from collections.abc import Callable, Sequence

from vlmhost.runner.lane import Lane

HasRoom = Callable[[Sequence[int]], bool]
"""Whether the device can hold sequences of these lengths beside one that fills the context."""


class Capacity:
    """The first lane takes any request. Each other keeps the memory of its longest sequence."""

    def __init__(
        self, lanes: Sequence[Lane], is_on_cpu: Callable[[], bool], has_room: HasRoom
    ) -> None:
        self._lanes = lanes
        self._is_on_cpu = is_on_cpu
        self._has_room = has_room
        self._lock = threading.RLock()  # an answer that is garbage gives back its lane at any time
        self._lent: dict[Lane, int] = {}  # with the tokens that each may come to hold

    @property
    def lanes(self) -> int:
        """Memory allowing. A GPU gets one request at a time, since no gain from more is known."""
        return len(self._lanes) if self._is_on_cpu() else 1

    @property
    def running(self) -> int:
        return len(self._lent)

    def take(self, tokens: int) -> Lane | None:
        """A lane for a sequence of up to `tokens`, if one is free and the memory allows."""
        with self._lock:
            if lane := self._free_lane(tokens):
                self._lent[lane] = tokens
            return lane

    def give_back(self, lane: Lane) -> None:
        with self._lock:
            del self._lent[lane]

    def _free_lane(self, tokens: int) -> Lane | None:
        first, *others = self._lanes[: self.lanes]
        if first not in self._lent:
            return first
        for lane in others:
            wanted = self._lent | {lane: tokens}
            lengths = (max(each.most_tokens, wanted.get(each, 0)) for each in others)
            if lane not in self._lent and self._has_room(list(filter(None, lengths))):
                return lane
        return None
