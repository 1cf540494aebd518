"""Many requests at once: their order, their errors, and how far ahead they are prepared."""

import itertools
import threading
from functools import partial

import pytest

from tests.library.test_parallel import load, started
from tests.support.running import eventually
from vlmhost.base.cancel import CancelledError, CancelToken
from vlmhost.base.settings import Generation
from vlmhost.library.request import Request
from vlmhost.library.submission import Submission, Task
from vlmhost.prompt.messages import Message
from vlmhost.protocol import MAX_LANES

HELLO = [Message.of("user", "Hello")]


@pytest.fixture
def loaded(model):
    with load(model) as loaded:
        yield loaded


def length_of(tokens, complete):
    yield len(complete(Request(HELLO, Generation(tokens))).token_ids)


def asking(tokens):
    return Task(partial(int, tokens), length_of)


def test_events_keep_the_order_of_their_tasks(loaded):
    lengths = [200, 1, 100, *range(2, 30)]
    tasks = ["first", *map(asking, lengths[:2]), "between", *map(asking, lengths[2:]), "last"]
    with Submission(loaded, tasks, lambda: 12) as submission:
        assert list(submission) == ["first", *lengths[:2], "between", *lengths[2:], "last"]
    assert loaded.pool.load == 0


def test_out_of_order_a_slow_task_holds_up_no_other(loaded):
    released = threading.Event()
    slow = Task(int, lambda *_: ["slow"] if released.wait(60) else [])
    with Submission(loaded, [slow, asking(2)], lambda: 2, in_order=False) as submission:
        events = iter(submission)
        assert next(events) == 2
        released.set()
        assert list(events) == ["slow"]


def test_a_task_that_raises_in_mid_answer_leaves_its_lane_fit_for_the_next(loaded):
    def give_up(_, complete):
        next(iter(complete(Request(HELLO, Generation(500)))))
        raise KeyError("planted")

    (other,) = started(loaded, [(HELLO, Generation(50))])
    with Submission(loaded, [asking(3), Task(int, give_up)], lambda: 2) as submission:
        events = iter(submission)
        assert next(events) == 3
        with pytest.raises(KeyError, match="planted"):
            next(events)
    answers = started(loaded, [(HELLO, Generation(50))] * 3)
    assert [each.token_ids for each in answers] == [other.token_ids] * 3


def test_only_the_next_few_of_endless_tasks_are_prepared(loaded):
    prepared = []
    tasks = (Task(lambda: prepared.append(1) or 5, length_of) for _ in itertools.count())
    earlier = started(loaded, [(HELLO, Generation(50))] * MAX_LANES)
    with Submission(loaded, tasks, lambda: 100) as submission:
        eventually(lambda: sum(each.tokens > 0 for each in loaded.pool._queue) == 2)
        assert list(submission.take()) == []
        assert (len(prepared), loaded.pool.load) == (2, MAX_LANES + 3)
    eventually(lambda: loaded.pool.load == len(earlier))
    assert len(prepared) == 2


def test_cancelling_the_parent_ends_it(loaded):
    parent = CancelToken()
    tasks = (asking(3) for _ in itertools.count())
    with Submission(loaded, tasks, lambda: 4, parent=parent) as submission:
        events = iter(submission)
        assert next(events) == 3
        parent.cancel()
        with pytest.raises(CancelledError):
            list(events)
