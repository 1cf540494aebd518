"""A request's place in the queue."""

import itertools
import math
import threading
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field

from vlmhost.inputs.tiles import Tile
from vlmhost.library.replica import Replica
from vlmhost.runner.client import Runner
from vlmhost.runner.lane import Lane


@dataclass(frozen=True)
class Affinity:
    """Keeps requests that share a picture or a conversation on the device that has it cached."""

    key: Hashable = None  # what this request leaves in the cache
    follows: Sequence[Hashable] = ()  # the keys of earlier requests, the most useful first


NO_AFFINITY = Affinity()


@dataclass(frozen=True)
class Lease:
    replica: Replica
    runner: Runner
    lane: Lane
    upcoming: Sequence[Tile]  # the next request's tiles, which can travel during this one


@dataclass(eq=False)
class Ticket:
    """A request that is sent again keeps its ticket, and so its place."""

    affinity: Affinity = NO_AFFINITY
    remaining: float = math.inf  # how many requests of its job come after it, if that is known
    # Until it is called, the request's pictures are not decoded. It must not block.
    on_admitted: Callable[[], None] | None = None
    arrival: int = field(default_factory=itertools.count().__next__)

    alone_on: Replica | None = None  # where it is to run with no other request, after failures

    # Set by the pool
    tokens: int = 0  # the most that its sequence can have; 0 unless it waits for a lane
    tiles: Sequence[Tile] = ()
    replica: Replica | None = None  # where its latest turn was
    lease: Lease | None = None
    has_turn: threading.Event = field(default_factory=threading.Event)
