"""The byte streams of one runner, shared by the threads that use its lanes.

There is no thread of its own. One of those that wait for a reply does the I/O for all of them.
"""

import threading
from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass, field

from vlmhost import protocol
from vlmhost.base.defaults import ACCELERATORS
from vlmhost.base.errors import RunnerError, VlmhostError
from vlmhost.base.progress import Reporter
from vlmhost.protocol import Alive, Draft, Fallback, OnLane, Reply, Token
from vlmhost.runner import exits
from vlmhost.runner.mask_feed import MaskFeed
from vlmhost.runner.process import Output, Process
from vlmhost.runner.watchdog import Watchdog

# Seconds; how soon a cancel is noticed by the thread that reads, and by the others.
_POLL = 0.02
_WAIT = 0.1

_STDERR_KEPT = 1 << 14  # bytes
_BACKENDS = {"vulkan": "GPU", **dict.fromkeys(ACCELERATORS, "accelerator")}


@dataclass
class _Inbox:
    """One lane's replies. Each command ends with one that is not a token or a draft."""

    replies: deque[Reply | Exception] = field(default_factory=deque)
    pending: int = 0  # commands whose last reply has yet to come
    abandoned: int = 0  # the first of those, whose replies nobody wants
    masks: MaskFeed | None = None


class Connection:
    def __init__(self, process: Process, reporter: Reporter) -> None:
        self.backend: dict[str, str] = {}  # of each stage; it changes if the GPU fails
        self.failure: VlmhostError | None = None  # once set, every wait for a reply ends with it
        self._process = process
        self._reporter = reporter
        self._parser = protocol.ReplyParser()
        self._watchdog: Watchdog | None = None
        self._stderr_tail = b""
        self._changed = threading.Condition()
        self._reader: int | None = None  # the thread that is using the process
        self._unsent: deque[bytes] = deque()
        self._inboxes: defaultdict[int, _Inbox] = defaultdict(_Inbox)

    def close(self) -> None:
        with self._changed:
            self.fail(RunnerError("The runner was closed."))
            self._changed.wait_for(lambda: self._reader in (None, threading.get_ident()))
        self._process.close()

    def fail(self, error: VlmhostError) -> None:
        with self._changed:
            self.failure = self.failure or error
            self._changed.notify_all()

    def send(self, lane: int, command: bytes) -> None:
        with self._changed:
            self._inboxes[lane].pending += 1
            self._unsent.append(protocol.on_lane(lane, command))

    def send_masked(self, lane: int, turn: bytes, masks: MaskFeed) -> None:
        """Each token gets its mask as it arrives, so that the turn does not miss the next step."""
        with self._changed:
            self._inboxes[lane].masks = masks
            self.send(lane, turn + protocol.on_lane(lane, protocol.mask(masks.first)))

    def stop_masking(self, lane: int) -> None:
        with self._changed:
            self._inboxes[lane].masks = None

    def cancel(self, lane: int) -> None:
        with self._changed:
            self._unsent.append(protocol.on_lane(lane, protocol.CANCEL))

    def abandon(self, lane: int) -> None:
        """Cancel all that is under way on the lane, and drop its replies."""
        with self._changed:
            self.cancel(lane)
            pending = self._inboxes[lane].pending
            self._inboxes[lane] = _Inbox(pending=pending, abandoned=pending)

    def receive(self, lane: int, poll: Callable[[], None]) -> Reply:
        """The lane's next reply. `poll` is called while it waits."""
        while True:
            poll()
            with self._changed:
                if replies := self._inboxes[lane].replies:
                    if isinstance(reply := replies.popleft(), Exception):
                        raise reply
                    return reply
                if self.failure:
                    raise self.failure
                if self._reader is not None:
                    self._changed.wait(_WAIT)
                    continue
                self._reader = threading.get_ident()
            self._read()

    def flush(self) -> None:
        """Commands travel only while someone reads. This reads for as long as they do."""
        while True:
            with self._changed:
                if self.failure or self._reader is not None:
                    return
                self._reader = threading.get_ident()
            if not self._read():
                return

    def _read(self) -> bool:
        """Whether anything was sent meanwhile."""
        has_reply = True
        try:
            self._watchdog = self._watchdog or Watchdog()
            while self._unsent:
                self._process.write(self._unsent.popleft())
            output = self._process.read(_POLL)
            has_reply = self._take(output, self._watchdog)
            return output.sent > 0
        except VlmhostError as error:
            self.fail(error)
            return False
        except BaseException:  # such as Ctrl-C; some replies may be lost
            self.fail(RunnerError("The runner's replies were interrupted."))
            raise
        finally:
            with self._changed:
                self._reader = None
                if has_reply or self.failure:
                    self._changed.notify_all()

    def _take(self, output: Output, watchdog: Watchdog) -> bool:
        """Whether any lane got a reply."""
        watchdog.saw_traffic(output)
        with self._changed:
            for reply in self._parser.feed(output.stdout):
                if isinstance(reply, Alive):
                    watchdog.saw_heartbeat(reply)
                elif isinstance(reply, Fallback):
                    self._fall_back(reply)
                else:
                    self._deliver(reply if isinstance(reply, OnLane) else OnLane(0, reply))
                    self._watchdog = None
        if output.stderr:
            self._stderr_tail = (self._stderr_tail + output.stderr)[-_STDERR_KEPT:]
            self._reporter.detail(output.stderr.decode(errors="replace").rstrip())
        if output.status is not None:
            raise exits.error_of(output.status, self._stderr)
        if self._watchdog and (symptom := watchdog.check()):
            raise RunnerError(exits.with_stderr(f"The runner hung: {symptom}.", self._stderr))
        return self._watchdog is None

    def _deliver(self, addressed: OnLane) -> None:
        inbox, reply = self._inboxes[addressed.lane], addressed.reply
        is_last = not isinstance(reply, Token | Draft)
        inbox.pending -= is_last
        if inbox.abandoned:
            inbox.abandoned -= is_last
            return
        if inbox.masks and isinstance(reply, Token | Draft):
            try:
                masks = inbox.masks.after(reply)
            except Exception as error:  # it belongs to the lane's own thread
                inbox.replies.append(error)
                return
            if masks:
                commands = (protocol.on_lane(addressed.lane, protocol.mask(each)) for each in masks)
                self._unsent.append(b"".join(commands))
        if not isinstance(reply, Draft):
            inbox.replies.append(reply)

    def _fall_back(self, fallback: Fallback) -> None:
        failed = _BACKENDS.get(fallback.backend, f"{fallback.backend} backend")
        self._reporter.warn(f"The {failed} failed ({fallback.reason}), so the CPU takes over.")
        for stage, name in self.backend.items():
            if name != "none":
                self.backend[stage] = "cpu"

    @property
    def _stderr(self) -> str:
        return self._stderr_tail.decode(errors="replace")
