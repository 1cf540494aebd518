"""One lane of a runner: sends one request at a time with its tiles, and reads the replies."""

import itertools
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from vlmhost import protocol
from vlmhost.base.errors import RunnerError
from vlmhost.base.formatting import plural
from vlmhost.base.progress import Reporter
from vlmhost.base.settings import Generation
from vlmhost.inputs.tiles import Tile
from vlmhost.protocol import (
    Encoded,
    End,
    Hello,
    Masker,
    Need,
    Payload,
    Prediction,
    Refusal,
    Reply,
    Scores,
    Token,
)
from vlmhost.runner.connection import Connection
from vlmhost.runner.mask_feed import MaskFeed
from vlmhost.runner.tile_sender import TileSender

# The runner's image cache has this many entries to spare for the tiles of the next request.
_TILES_AHEAD = 3

# A request may lack tiles again if the lane that was sending one for it was cancelled.
_MOST_ASKS = 16


class Lane:
    """For one thread at a time. After any exception from a method, call `abandon`."""

    def __init__(
        self,
        number: int,
        connection: Connection,
        hello: Hello,
        sender: TileSender,
        reporter: Reporter,
    ) -> None:
        self.number = number
        self.hello = hello
        self.most_tokens = 0  # that its sequence has ever held, and so has memory for
        self._connection = connection
        self._sender = sender
        self._reporter = reporter
        self._cancelled: Callable[[], bool] = lambda: False
        self._cancel_sent = False
        self._unanswered = 0  # tiles that were sent, and have had no reply yet
        self._likely_cached: set[str] = set()  # the keys of the latest tiles

    def abandon(self) -> None:
        """Give up the request at hand without waiting. The lane is ready for the next."""
        self._connection.abandon(self.number)
        self._unanswered = 0
        self._likely_cached.clear()

    def turn(
        self,
        ids: Sequence[int],
        tiles: Sequence[Tile],
        generation: Generation,
        cancelled: Callable[[], bool],
        *,
        mask: Masker | None = None,
        endless: bool = False,
        drafts: bool = False,
        prediction: Prediction = (),
        ahead: Sequence[Tile] = (),
    ) -> Iterator[Encoded | Token | End]:
        """Yield the replies to one turn, the last of them an End. `cancelled` is polled.

        With `drafts` it is decoded speculatively. A benchmark of decoding must leave that off.
        The tiles in `ahead` are sent meanwhile, and the runner goes straight on to encode them.
        """
        self._cancelled = cancelled
        request = protocol.turn(
            ids,
            _keys(tiles),
            generation,
            masked=mask is not None,
            endless=endless,
            drafts=drafts,
            prediction=prediction,
        )
        send = partial(self._connection.send, self.number, request)
        if mask:
            send = partial(self._connection.send_masked, self.number, request, MaskFeed(mask))
        length = len(ids)
        self.most_tokens = max(self.most_tokens, length)
        for reply in self._request(send, tiles, ahead):
            if isinstance(reply, Token):
                length += 1
                self.most_tokens = max(self.most_tokens, length)
            elif isinstance(reply, End):
                self._connection.stop_masking(self.number)
            elif not isinstance(reply, Encoded):
                raise self._failure(reply)
            yield reply

    def score(
        self,
        ids: Sequence[int],
        tiles: Sequence[Tile],
        answers: Sequence[Sequence[int]],
        cancelled: Callable[[], bool],
        *,
        margin: float | None = None,
        ahead: Sequence[Tile] = (),
    ) -> Iterator[Encoded | Scores | End]:
        """The last reply is how likely each answer is to follow `ids`, or an End after a cancel."""
        self._cancelled = cancelled
        self.most_tokens = max(self.most_tokens, len(ids) + max(map(len, answers)))
        request = protocol.score(ids, _keys(tiles), answers, margin)
        send = partial(self._connection.send, self.number, request)
        for reply in self._request(send, tiles, ahead):
            if _is_cancelled(reply):
                yield End("cancelled")
            elif isinstance(reply, Encoded | Scores | End):
                yield reply
            else:
                raise self._failure(reply)

    def fetch(self, request: bytes, tiles: Sequence[Tile]) -> bytes:
        """The payload with which the runner replies."""
        self._cancelled = lambda: False
        *_, reply = self._request(partial(self._connection.send, self.number, request), tiles)
        if not isinstance(reply, Payload):
            raise self._failure(reply)
        return reply.data

    def send_ahead(self, tiles: Sequence[Tile]) -> None:
        """Have the first few encoded without waiting. The next request gets the replies."""
        self._sender.watch(self.number)
        self._send_ahead(tiles)
        self._connection.flush()

    def _send_ahead(self, tiles: Sequence[Tile]) -> None:
        for tile in tiles[:_TILES_AHEAD]:
            if tile.key not in self._likely_cached:
                self._likely_cached.add(tile.key)
                self._send_tile(tile)

    def _request(
        self, send: Callable[[], None], tiles: Sequence[Tile], ahead: Sequence[Tile] = ()
    ) -> Iterator[Reply]:
        """Send a request, and the tiles that the runner turns out to lack."""
        by_key = {tile.key: tile for tile in tiles}
        has_all = self._likely_cached >= by_key.keys()
        self._likely_cached = set(by_key)
        for asks in itertools.count(1):
            earlier = self._unanswered
            self._sender.watch(self.number)
            send()
            self._cancel_sent = False  # a cancel covers only what was sent before it
            if has_all:  # or else they would be encoded before this request's own
                self._send_ahead(ahead)
            yield from self._collect(earlier)
            if not isinstance(reply := self._receive(), Need):
                break
            if asks == _MOST_ASKS or not by_key.keys() >= set(reply.tiles):
                raise self._failure(reply)
            yield from self._collect(self._unanswered)
            yield from self._encode([by_key[key] for key in reply.tiles])
            if self._cancelled():
                yield End("cancelled")
                return
            has_all = True
        while isinstance(reply, Token):
            yield reply
            reply = self._receive()
        yield reply

    def _encode(self, tiles: list[Tile]) -> list[Encoded]:
        unsent = deque(tiles)
        done: list[Encoded] = []
        with self._reporter.task(f"Encoding {plural(len(tiles), 'tile')}", brief=True) as progress:
            while True:
                # One travels while another is encoded.
                while unsent and self._unanswered < 2 and not self._cancelled():
                    self._send_tile(unsent.popleft())
                if not self._unanswered:
                    return done
                done += self._collect(1)
                progress(len(tiles) - len(unsent) - self._unanswered, len(tiles))

    def _send_tile(self, tile: Tile) -> None:
        if self._sender.send(self.number, tile):
            self._cancel_sent = False
            self._unanswered += 1

    def _collect(self, count: int) -> Iterator[Encoded]:
        """The replies to that many tiles. One that was cancelled yields nothing."""
        for _ in range(count):
            reply = self._receive()
            self._unanswered -= 1
            if isinstance(reply, Encoded):
                yield reply
            elif not _is_cancelled(reply):
                raise self._failure(reply)

    def _receive(self) -> Reply:
        return self._connection.receive(self.number, self._pass_on_cancel)

    def _pass_on_cancel(self) -> None:
        if self._cancelled() and not self._cancel_sent:
            self._connection.cancel(self.number)
            self._cancel_sent = True
            self._likely_cached.clear()

    def _failure(self, reply: Reply) -> RunnerError:
        """Unless this request alone is at fault, the runner is of no more use to any lane."""
        if isinstance(reply, Refusal):
            error = RunnerError(f"The runner failed: {reply.reason}.")
        else:
            error = RunnerError(f"The runner sent {type(reply).__name__} out of turn.")
        if not (isinstance(reply, Refusal) and reply.kind in ("request", "context")):
            self._connection.fail(error)
        return error


def _keys(tiles: Sequence[Tile]) -> list[str]:
    return [tile.key for tile in tiles]


def _is_cancelled(reply: Reply) -> bool:
    return isinstance(reply, Refusal) and reply.kind == "cancelled"
