"""The client of one running vknn_vlm. Several threads may use it at once."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from vlmhost import protocol
from vlmhost.base.errors import RunnerError
from vlmhost.base.progress import Reporter
from vlmhost.base.settings import Generation
from vlmhost.inputs.tiles import Tile
from vlmhost.protocol import Encoded, End, Hello, Token
from vlmhost.runner.capacity import Capacity, HasRoom
from vlmhost.runner.connection import Connection
from vlmhost.runner.lane import Lane
from vlmhost.runner.process import Process
from vlmhost.runner.tile_sender import TileSender

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


class MismatchError(RunnerError):
    """What answered is not the runner that we deployed, or speaks another protocol."""


class Runner:
    def __init__(
        self, process: Process, reporter: Reporter, has_room: HasRoom = lambda lengths: True
    ) -> None:
        self._process = process
        self._connection = connection = Connection(process, reporter)
        self.backend = connection.backend  # of each stage; it changes if the GPU fails
        try:
            self.hello = hello = self._greet()
            self.backend.update(vision=hello.vision, decoder=hello.decoder)
        except BaseException:
            self.close()
            raise
        sender = TileSender(connection)
        count = min(max(hello.lanes, 1), protocol.MAX_LANES)
        lanes = [Lane(number, connection, hello, sender, reporter) for number in range(count)]
        self.capacity = Capacity(lanes, lambda: connection.backend["decoder"] == "cpu", has_room)

    @property
    def has_failed(self) -> bool:
        """Then it must be closed."""
        return self._connection.failure is not None

    def close(self) -> None:
        self._connection.close()

    def turn(
        self,
        ids: Sequence[int],
        tiles: Sequence[Tile],
        generation: Generation,
        cancelled: Callable[[], bool],
        **options: Any,
    ) -> Iterator[Encoded | Token | End]:
        """`Lane.turn`, on any lane."""
        with self._any_lane(len(ids) + generation.max_tokens) as lane:
            yield from lane.turn(ids, tiles, generation, cancelled, **options)

    def logits(self, ids: Sequence[int], tiles: Sequence[Tile]) -> "NDArray[np.float32]":
        """The logits of the token that follows `ids`."""
        request = protocol.logits(ids, [tile.key for tile in tiles])
        return _floats(self._fetch(request, tiles, len(ids)))

    def image_rows(self, tile: Tile, width: int) -> "NDArray[np.float32]":
        """A tile's image embeddings, of the decoder's `width`. DeepStack's sets come last."""
        return _floats(self._fetch(protocol.rows(tile.key), [tile])).reshape(-1, width)

    def report(self) -> dict[str, Any]:
        """The runner's devices and memory, and under --profile where its time went."""
        return dict(json.loads(self._fetch(protocol.REPORT, [])))

    def _fetch(self, request: bytes, tiles: Sequence[Tile], tokens: int = 0) -> bytes:
        with self._any_lane(tokens) as lane:
            lane.most_tokens = max(lane.most_tokens, tokens)
            return lane.fetch(request, tiles)

    @contextmanager
    def _any_lane(self, tokens: int) -> Iterator[Lane]:
        """For a caller that has the runner to itself. Requests get theirs from the pool."""
        if (lane := self.capacity.take(min(tokens, self.hello.context))) is None:
            raise RunnerError("All of the runner's lanes are in use. Let an answer end first.")
        try:
            yield lane
        except BaseException:
            lane.abandon()
            raise
        finally:
            self.capacity.give_back(lane)

    def _greet(self) -> Hello:
        self._connection.send(0, protocol.HELLO)
        reply = self._connection.receive(0, lambda: None)
        if not isinstance(reply, Hello):
            raise MismatchError(
                f"The runner does not speak protocol {protocol.VERSION}. {protocol.REBUILD}."
            )
        return reply


def _floats(data: bytes) -> "NDArray[np.float32]":
    import numpy as np

    return np.frombuffer(data, "<f4")
