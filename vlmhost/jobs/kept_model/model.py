"""A model that prepares its requests here, and has a keeper's runner answer them."""

import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Generator
from contextlib import suppress

from vlmhost.base.cancel import CancelToken
from vlmhost.base.errors import DeviceLostError, RunnerError, VlmhostError
from vlmhost.base.progress import Reporter
from vlmhost.base.settings import ModelSettings
from vlmhost.device import Device
from vlmhost.jobs.keep.arguments import ANSWER_COMMAND
from vlmhost.jobs.kept_model.call import Call
from vlmhost.jobs.terminal.console import Console
from vlmhost.library.answer import Answer
from vlmhost.library.completion import IsCancelled, Update
from vlmhost.library.model import Model
from vlmhost.library.planner import AnswerPlan
from vlmhost.library.request import Request
from vlmhost.library.supervisor import Shared, Started, Supervisor
from vlmhost.library.ticket import Ticket

Replies = Generator[Started | Shared | Update, None, None]

_CANCEL_POLL = 0.05  # seconds


class KeptModel(Model):
    """Use `load`, and not `start`, which would start a runner in this process."""

    def __init__(
        self, settings: ModelSettings, console: Console, keep: float, device: Device | None = None
    ) -> None:
        super().__init__(settings, console, device)
        self._console = console
        self._keep = keep
        self._has_loaded = False

    def load(self) -> None:
        if not self._has_loaded:
            list(self._call(None))
            self._has_loaded = True

    def complete(self, request: Request, ticket: Ticket | None = None) -> Answer:
        supervisor = _Replaying(self, self._call(request))
        return Answer(request, self.planner.plan(request), supervisor, Ticket())

    def _call(self, request: Request | None) -> Replies:
        if not self.device.is_ready():  # the keeper would go on with this computer instead
            raise DeviceLostError(f"{self.device.name} is gone. Attach it, and ask again.")
        console, wait = self._console, self.supervisor.device_wait
        call = Call(self.settings, request, wait, console.quiet, console.verbose)
        token = request.cancel_token if request else CancelToken()
        yield from _exchange(self._command(), call, token)

    def _command(self) -> list[str]:
        """With our import path and our flags, it finds the keeper that `ask` would."""
        main = f"import sys; sys.path[:] = {sys.path!a}; import vlmhost.__main__ as m; m.main()"
        flags = [f"--keep={self._keep}", f"--model={os.fspath(self.settings.model)}"]
        flags += [f"--serial={self.settings.serial}"] if self.settings.serial else []
        flags += ["--local"] if self.settings.local else []
        return [sys.executable, "-c", main, ANSWER_COMMAND, *flags]


class _Replaying(Supervisor):
    def __init__(self, model: KeptModel, replies: Replies) -> None:
        super().__init__(model.pool, Reporter())
        self._replies = replies

    def run(self, plan: AnswerPlan, ticket: Ticket, cancelled: IsCancelled) -> Replies:
        return self._replies


def _exchange(command: list[str], call: Call, token: CancelToken) -> Replies:
    """A keeper cancels the answer of a caller that ends."""
    pipe = subprocess.PIPE
    # In a session of its own, so that Ctrl-C comes to us alone.
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, start_new_session=True) as caller:
        assert caller.stdout
        assert caller.stdin
        try:
            threading.Thread(target=_end_on_cancel, args=[caller, token], daemon=True).start()
            with suppress(OSError), caller.stdin:  # if it has ended, its output tells
                caller.stdin.write(call.to_bytes())
            while (reply := pickle.load(caller.stdout)) is not None:
                if isinstance(reply, VlmhostError):
                    caller.wait()
                    raise reply
                yield reply
            caller.wait()
        except (EOFError, pickle.UnpicklingError):
            if not token.is_cancelled():
                raise RunnerError("The kept model did not finish its answer. Ask again.") from None
        finally:
            caller.terminate()


def _end_on_cancel(caller: "subprocess.Popen[bytes]", token: CancelToken) -> None:
    while caller.returncode is None and not token.is_cancelled():
        time.sleep(_CANCEL_POLL)
    caller.terminate()
