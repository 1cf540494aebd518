"""Answers a call with the keeper's model."""

import pickle
import sys
from collections.abc import Generator
from contextlib import closing

from vlmhost.base import errors
from vlmhost.base.errors import VlmhostError
from vlmhost.jobs.keep.holder import open_model
from vlmhost.jobs.kept_model.call import Call
from vlmhost.jobs.terminal.console import Console
from vlmhost.jobs.terminal.printer import cancelling_on_interrupt
from vlmhost.library.answer import Answer
from vlmhost.library.completion import IsCancelled, Update
from vlmhost.library.planner import AnswerPlan
from vlmhost.library.supervisor import Shared, Started, Supervisor
from vlmhost.library.ticket import Ticket


def answer_call(keep: float) -> None:
    """The output ends with None, or with the error that the caller is to raise."""
    call: Call = pickle.load(sys.stdin.buffer)
    try:
        _answer(call, keep)
    except VlmhostError as error:
        # A subclass with arguments of its own could not be unpickled.
        kind = next(each for each in type(error).__mro__ if each.__module__ == errors.__name__)
        _send(kind(str(error)))
    else:
        _send(None)


def _answer(call: Call, keep: float) -> None:
    console = Console(quiet=True, verbose=call.verbose)  # the caller has said which device it uses
    with open_model(call.settings, console, keep) as model:
        console.quiet = call.quiet
        model.load()
        if call.request:
            supervisor = _Forwarding(model.pool, console)
            supervisor.device_wait = call.device_wait
            # It ends at a stop string or in a loop, just where the caller's copy will.
            answer = Answer(call.request, model.planner.plan(call.request), supervisor, Ticket())
            with cancelling_on_interrupt(answer):
                answer.wait()


class _Forwarding(Supervisor):
    def run(
        self, plan: AnswerPlan, ticket: Ticket, cancelled: IsCancelled
    ) -> Generator[Started | Shared | Update, None, None]:
        """If the caller has gone, the request is cancelled and the runner stays."""
        has_caller = True
        with closing(super().run(plan, ticket, lambda: cancelled() or not has_caller)) as replies:
            for reply in replies:
                try:
                    _send(reply)
                except BrokenPipeError:
                    has_caller = False
                yield reply


def _send(message: object) -> None:
    sys.stdout.buffer.write(pickle.dumps(message))
    sys.stdout.buffer.flush()
