"""The one queue in which requests wait, and which device each of them gets.

Requests are taken in order of arrival. A request has no device until a lane is free for it, so it
goes to whichever has room first. How much room a device has is for its runner's `Capacity` to say.
"""

import itertools
import threading
from bisect import insort
from collections import defaultdict
from collections.abc import Callable, Hashable, MutableMapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from vlmhost.device import Device
from vlmhost.inputs.tiles import Tile
from vlmhost.library.replica import Replica
from vlmhost.library.ticket import Lease, Ticket

_POLL = 0.1  # seconds; how soon a waiting request notices that it is cancelled
_REMEMBERED_KEYS = 4096


@dataclass(frozen=True)
class DeviceStatus:
    device: Device
    is_up: bool
    running: int
    finished: int


class DevicePool:
    def __init__(self, replicas: Sequence[Replica]) -> None:
        self.replicas = list(replicas)
        self._lock = threading.RLock()
        self._queue: list[Ticket] = []
        self._out: dict[Replica, Exception] = {}  # those that are left out, and why
        self._starting: set[Replica] = set()
        self._reserved: dict[Replica, Ticket] = {}  # for a request that runs alone
        self._turns = itertools.count(1)
        self._last_turn: defaultdict[Replica, int] = defaultdict(int)

    def add_starting(self, replica: Replica) -> None:
        """It starts in the background, and gets no request until `take_in` or `leave_out`."""
        with self._lock:
            self._starting.add(replica)
            if replica not in self.replicas:
                self.replicas = [*self.replicas, replica]

    def take_in(self, replica: Replica) -> bool:
        """Whether it was left out."""
        with self._lock:
            was_out = self._out.pop(replica, None) is not None
            self._starting.discard(replica)
            self._dispatch()
            return was_out

    def leave_out(self, replica: Replica, error: Exception) -> bool:
        """Whether it was in use. While all are out, each request tries one of them."""
        with self._lock:
            was_in = replica not in self._out
            self._out[replica] = error
            self._starting.discard(replica)
            self._dispatch()
            return was_in

    def failure_of(self, replica: Replica) -> Exception | None:
        """Why it is left out, if it is."""
        return self._out.get(replica)

    def has_others(self, replica: Replica) -> bool:
        return any(each is not replica and each not in self._out for each in self.replicas)

    @property
    def load(self) -> int:
        """The requests that run or wait."""
        with self._lock:
            return len(self._queue) + sum(each.running for each in self.replicas)

    @property
    def lanes(self) -> int:
        """How many requests can run at once. While one finds no room, it is those that do run."""
        with self._lock:
            usable = self._usable()
            is_loaded = all(each.runner for each in usable)
            if is_loaded and any(
                each.tokens and not self._home(each, usable) for each in self._queue
            ):
                return max(sum(each.running for each in usable), 1)
            return sum(each.lanes for each in usable)

    def status(self) -> list[DeviceStatus]:
        with self._lock:
            down = self._out.keys() | self._starting
            return [
                DeviceStatus(each.device, each not in down, each.running, each.finished)
                for each in self.replicas
            ]

    def enter(self, ticket: Ticket) -> None:
        with self._lock:
            if ticket not in self._queue:
                insort(self._queue, ticket, key=lambda each: each.arrival)
            self._dispatch()

    def withdraw(self, ticket: Ticket) -> bool:
        """Take it out of the queue, provided that it has not been admitted."""
        with self._lock:
            is_waiting, ticket.on_admitted = ticket.on_admitted is not None, None
            if is_waiting:
                self.leave(ticket)
            return is_waiting

    def leave(self, ticket: Ticket) -> None:
        """Give up its place in the queue, or its lane."""
        with self._lock:
            if ticket in self._queue:
                self._queue.remove(ticket)
            if lease := ticket.lease:
                lease.runner.capacity.give_back(lease.lane)
                if self._reserved.get(lease.replica) is ticket:
                    del self._reserved[lease.replica]
            elif ticket.replica and ticket.has_turn.is_set():
                self._starting.discard(ticket.replica)
            ticket.tokens, ticket.tiles, ticket.lease = 0, (), None
            ticket.has_turn.clear()
            self._dispatch()

    def lend(
        self, ticket: Ticket, tokens: int, tiles: Sequence[Tile], cancelled: Callable[[], bool]
    ) -> Lease | None:
        """Wait for a lane; None if that is cancelled. Call `leave` afterwards, whatever happens.

        A request whose turn comes on a device with no runner starts one.
        """
        with self._lock:
            ticket.tokens, ticket.tiles = tokens, tiles
            self.enter(ticket)
        while not cancelled():
            if not ticket.has_turn.wait(_POLL):
                with self._lock:  # a runner gains lanes unannounced when it falls back to the CPU
                    if self._queue[:1] == [ticket]:
                        self._dispatch()
            elif ticket.lease:
                return ticket.lease
            else:
                assert ticket.replica
                ticket.replica.start(cancelled)
                with self._lock:
                    ticket.has_turn.clear()
                    self._starting.discard(ticket.replica)
                    self._dispatch()
        return None

    def _usable(self) -> list[Replica]:
        return [each for each in self.replicas if each not in self._out] or self.replicas

    def _dispatch(self) -> None:
        usable = self._usable()
        free = [each for each in usable if self._may_have_room(each)]
        for ticket in [each for each in self._queue if each.tokens and not each.has_turn.is_set()]:
            if not free:
                break
            home = self._home(ticket, usable)
            offers = [each for each in free if self._suits(each, ticket, home)]
            offers.sort(key=lambda each: (each.running, self._last_turn[each]))
            if any(self._give_turn(ticket, each) for each in offers):
                free = [each for each in free if self._may_have_room(each)]
            else:  # later requests must not keep busy a device that this one waits for
                free = [each for each in free if each is not home and each not in offers]
        self._admit(usable)

    def _may_have_room(self, replica: Replica) -> bool:
        is_taken = replica in self._starting or replica in self._reserved
        return not is_taken and replica.running < replica.lanes

    def _suits(self, replica: Replica, ticket: Ticket, home: Replica | None) -> bool:
        if home is None:
            return self._is_fair(replica, ticket)
        return replica is home and not (ticket.alone_on is replica and replica.running)

    def _is_fair(self, replica: Replica, ticket: Ticket) -> bool:
        """A device takes on more only if each other is left as many, so that all end together."""
        return ticket.remaining >= replica.running * (len(self._usable()) - 1)

    def _give_turn(self, ticket: Ticket, replica: Replica) -> bool:
        """False if the device has no room for it."""
        if (runner := replica.runner) is None:
            self._starting.add(replica)
        elif lane := runner.capacity.take(min(ticket.tokens, runner.hello.context)):
            self._queue.remove(ticket)
            self._set_home(ticket, replica)
            ticket.lease = Lease(replica, runner, lane, self._claim_next(replica))
            if ticket.alone_on is replica:
                self._reserved[replica] = ticket
        else:
            return False
        self._last_turn[replica] = next(self._turns)
        ticket.replica = replica
        ticket.has_turn.set()
        return True

    def _claim_next(self, replica: Replica) -> Sequence[Tile]:
        """For a device with one lane, the tiles of the request that is sure to come next."""
        usable = self._usable()
        for ticket in self._queue if replica.lanes == 1 else ():
            home = replica if usable == [replica] else self._home(ticket, usable)
            follows_itself = ticket.affinity.key in ticket.affinity.follows
            if not home and follows_itself and self._is_fair(replica, ticket):
                home = replica
            if ticket.tokens and home is replica:
                self._set_home(ticket, replica)
                return ticket.tiles
        return ()

    def _admit(self, usable: Sequence[Replica]) -> None:
        """Let the next few requests for each device be prepared. The rest take little memory."""
        ahead: defaultdict[Replica | None, set[Hashable]] = defaultdict(set)
        for ticket in self._queue:
            home = self._home(ticket, usable)
            key = ticket if ticket.affinity.key is None else ticket.affinity.key
            if admit := ticket.on_admitted:
                if key not in ahead[home] and len(ahead[home]) > (1 if home else len(usable)):
                    continue
                ticket.on_admitted = None
                admit()
            ahead[home].add(key)

    def _home(self, ticket: Ticket, usable: Sequence[Replica]) -> Replica | None:
        """The one device that it waits for, if it has to be one."""
        known = map(self._homes.get, ticket.affinity.follows) if len(self.replicas) > 1 else ()
        return next((each for each in (ticket.alone_on, *known) if each in usable), None)

    def _set_home(self, ticket: Ticket, replica: Replica) -> None:
        if ticket.affinity.key is not None:
            self._homes[ticket.affinity.key] = replica

    @cached_property
    def _homes(self) -> MutableMapping[Hashable, Replica]:
        from cachetools import LRUCache  # a single question does not wait for its import

        return LRUCache(_REMEMBERED_KEYS)
