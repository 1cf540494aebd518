"""Takes requests in, within limits of memory and time, so that no client can use up either."""

import asyncio
import gc
from contextlib import ExitStack
from typing import TypeVar

from starlette.requests import ClientDisconnect, Request
from uvicorn.protocols.http.h11_impl import H11Protocol

from vlmhost.base.formatting import format_size
from vlmhost.jobs.serve.errors import ApiError
from vlmhost.jobs.serve.request import RequestBody

MAX_BODY = 64_000_000
MAX_IN_FLIGHT = 256_000_000  # in all the bodies that are arriving, waiting or being answered
SMALL_BODY = 4_000_000  # larger ones leave MAX_BODY of that free, so that these still get in
STALL_SECONDS = 20.0
BODY_SECONDS = 300.0  # enough for the largest at 2 Mbit/s

# A cancelled task leaves a reference cycle that holds its request. Python collects cycles by the
# count of objects, which takes no notice of their size.
_COLLECT_AFTER = 16_000_000  # bytes of finished requests

Body = TypeVar("Body", bound=RequestBody)


class Intake:
    def __init__(self) -> None:
        self._in_flight = 0
        self._uncollected = 0
        self._parsing = asyncio.Lock()  # it takes a few times the body's size

    async def read(self, request: Request, kind: type[Body], held: ExitStack) -> Body:
        """The body counts as in flight until `held` is closed."""
        body = await self._body(request, held)
        async with self._parsing:
            return await asyncio.to_thread(kind.parse, body)

    async def _body(self, request: Request, held: ExitStack) -> bytes:
        stated = int(request.headers.get("content-length", 0))
        self._check_room(stated, stated)
        body, clock = bytearray(), asyncio.get_running_loop().time
        try:
            async with asyncio.timeout(BODY_SECONDS), asyncio.timeout(STALL_SECONDS) as stall:
                async for chunk in request.stream():
                    self._check_room(max(stated, len(body) + len(chunk)), len(chunk))
                    self._in_flight += len(chunk)
                    body += chunk
                    stall.reschedule(clock() + STALL_SECONDS)
        except TimeoutError:
            message = (
                f"The request came too slowly. It may take {BODY_SECONDS:g} seconds, with no pause "
                f"over {STALL_SECONDS:g}."
            )
            raise ApiError(408, message, "request_timeout") from None
        except ClientDisconnect:
            raise ApiError(400, "The client hung up in the middle of its request.") from None
        finally:
            held.callback(self._release, len(body))
        return bytes(body)

    def _check_room(self, body_size: int, more: int) -> None:
        if body_size > MAX_BODY:
            limit = format_size(MAX_BODY)
            message = f"The request is over the limit of {limit}. Scale the pictures down."
            raise ApiError(413, message, "request_too_large")
        if self._in_flight + more > MAX_IN_FLIGHT - (MAX_BODY if body_size > SMALL_BODY else 0):
            message = "Too much is being uploaded. Try again soon, or send smaller pictures."
            raise ApiError(429, message, "rate_limit_exceeded")

    def _release(self, size: int) -> None:
        self._in_flight -= size
        self._uncollected += size
        if self._uncollected >= _COLLECT_AFTER:
            self._uncollected = 0
            gc.collect()


class Connection(H11Protocol):
    """uvicorn waits for ever: for headers, for the rest of a refused body, and for a reader."""

    _deadline: asyncio.TimerHandle | None = None
    _reader_deadline: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._await_request()

    def on_response_complete(self) -> None:
        super().on_response_complete()
        self._await_request()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        for timer in filter(None, (self._deadline, self._reader_deadline)):
            timer.cancel()  # it would keep this connection in memory

    def pause_writing(self) -> None:
        super().pause_writing()
        self._reader_deadline = self.loop.call_later(BODY_SECONDS, self.transport.abort)

    def resume_writing(self) -> None:
        super().resume_writing()
        if self._reader_deadline:
            self._reader_deadline.cancel()

    def _await_request(self) -> None:
        if self._deadline:
            self._deadline.cancel()
        self._deadline = self.loop.call_later(STALL_SECONDS, self._close_if_idle)

    def _close_if_idle(self) -> None:
        if self.cycle is None or self.cycle.response_complete:
            self.transport.close()
