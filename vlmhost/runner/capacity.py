"""Lends a runner's lanes to requests, in the order of their arrival and within its memory."""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from vlmhost.runner.lane import Lane

HasRoom = Callable[[Sequence[int]], bool]
"""Whether the device can hold sequences of these lengths beside one that fills the context."""

_WAIT = 0.1  # seconds; how soon a wish to cancel is noticed


class LanePool:
    """The first lane takes any request. Each other keeps the memory of its longest sequence."""

    def __init__(self, lanes: Callable[[], Sequence[Lane]], has_room: HasRoom) -> None:
        self._lanes = lanes
        self._has_room = has_room
        self._changed = threading.Condition()
        self._lent: dict[Lane, int] = {}  # with the tokens that each may come to hold
        self._queue: deque[object] = deque()

    @contextmanager
    def lent(self, tokens: int, cancelled: Callable[[], bool]) -> Iterator[Lane | None]:
        """A lane for a sequence of up to `tokens`. None if the wait for one is cancelled."""
        if (lane := self._take(tokens, cancelled)) is None:
            yield None
            return
        try:
            yield lane
        except BaseException:
            lane.abandon()
            raise
        finally:
            with self._changed:
                del self._lent[lane]
                self._changed.notify_all()

    def _take(self, tokens: int, cancelled: Callable[[], bool]) -> Lane | None:
        with self._changed:
            self._queue.append(ticket := object())
            try:
                while not (self._queue[0] is ticket and (lane := self._free_lane(tokens))):
                    if cancelled():
                        return None
                    self._changed.wait(_WAIT)
            finally:
                self._queue.remove(ticket)
                self._changed.notify_all()
            self._lent[lane] = tokens
            return lane

    def _free_lane(self, tokens: int) -> Lane | None:
        first, *others = self._lanes()
        if first not in self._lent:
            return first
        for lane in others:
            wanted = self._lent | {lane: tokens}
            lengths = (max(each.most_tokens, wanted.get(each, 0)) for each in others)
            if lane not in self._lent and self._has_room(list(filter(None, lengths))):
                return lane
        return None
