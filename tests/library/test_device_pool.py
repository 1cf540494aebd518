"""Which device gets a request, and who is blamed for a failure. The models are stand-ins."""

import math
import threading
from contextlib import AbstractContextManager
from types import SimpleNamespace

import pytest

from tests.support.running import eventually
from vlmhost.base.errors import DeviceError, DeviceLostError, RunnerError
from vlmhost.base.progress import Reporter
from vlmhost.library.device_pool import NO_AFFINITY, Affinity, DevicePool, RequestError


class FakeModel(AbstractContextManager):
    def __init__(self, name, lanes, error=None):
        self.device = SimpleNamespace(name=name, is_ready=lambda: False)
        self._lanes, self._error = lanes, error

    def start(self):
        if self._error:
            raise self._error
        return SimpleNamespace(lanes=self._lanes)

    def __exit__(self, *_):
        pass


class Task:
    """It fails on the devices in `errors`, and one that is `held` runs until it is released."""

    def __init__(self, pool, affinity=NO_AFFINITY, behind=math.inf, held=False, **errors):
        self.affinity, self.behind, self._errors = affinity, behind, errors
        self.devices, self.error = [], None
        self.released, self._finished = threading.Event(), threading.Event()
        if not held:
            self.released.set()
        pool.submit(self)

    def run(self, model):
        self.devices.append(model.device.name)
        assert self.released.wait(60)
        if error := self._errors.get(model.device.name):
            raise error

    def can_repeat(self):
        return True

    def finish(self, error):
        self.error = error
        self._finished.set()

    def done(self):
        self.released.set()
        assert self._finished.wait(60)
        return self


def started(**lanes):
    pool = DevicePool([FakeModel(*each) for each in lanes.items()], Reporter())
    pool.wait_until_started()
    return pool


def running(pool):
    return [each.running for each in pool.status()]


def test_a_follow_up_waits_for_its_device_and_holds_up_no_other():
    with started(a=1, b=1) as pool:
        first = Task(pool, Affinity("chat"), held=True)
        second, withdrawn = (Task(pool, Affinity(None, ["unknown", "chat"])) for _ in range(2))
        assert Task(pool).done().devices == ["b"]
        assert pool.withdraw(withdrawn)
        assert not pool.withdraw(first)
        assert first.done().devices == second.done().devices == ["a"]
        assert withdrawn.devices == []


def test_the_last_questions_of_a_batch_are_not_left_to_one_device():
    with started(a=8, b=8) as pool:
        tasks = [Task(pool, behind=behind, held=True) for behind in reversed(range(6))]
        assert running(pool) == [2, 2]
        assert all(len(task.done().devices) == 1 for task in tasks)


def test_a_device_with_one_lane_knows_its_next_request():
    with started(a=1, b=1) as pool:
        busy = [Task(pool, held=True) for _ in range(2)]
        claimed = Task(pool, Affinity("photo", ["photo"]))
        assert pool.claim_next(pool.status()[1].model) is claimed
        assert pool.claim_next(pool.status()[0].model) is None
        assert [task.done().devices for task in (*busy, claimed)] == [["a"], ["b"], ["b"]]


def test_a_request_that_brings_the_runner_down_is_tried_alone_and_then_blamed():
    with started(a=8) as pool:
        other = Task(pool, held=True)
        fatal = Task(pool, a=RunnerError("crashed"))
        eventually(lambda: fatal.devices and running(pool) == [1])
        later = Task(pool)
        assert running(pool) == [1]
        assert other.done().error is later.done().error is None
        assert isinstance(fatal.done().error, RequestError)
        assert fatal.devices == ["a", "a"]
        assert pool.status()[0].is_up


@pytest.mark.parametrize("error", [RunnerError("crashed"), DeviceLostError("lost")])
def test_a_device_that_fails_is_left_out_until_no_other_is_left(error):
    with started(a=1, b=1) as pool:
        assert Task(pool, a=error).done().devices == ["a", "b"]
        assert Task(pool).done().devices == ["b"]
        assert pool.lanes == 1
        assert Task(pool, b=DeviceLostError("lost too")).done().error
        assert Task(pool).done().devices == ["a"]
        assert [each.is_up for each in pool.status()] == [True, False]


def test_devices_that_do_not_start():
    error = DeviceError("no room")
    with DevicePool([FakeModel("a", 1, error), FakeModel("b", 1)], Reporter()) as pool:
        assert Task(pool).done().devices == ["b"]
    with DevicePool([FakeModel("a", 1, error), FakeModel("b", 1, error)], Reporter()) as pool:
        assert Task(pool).done().error is error
        with pytest.raises(DeviceError, match="no room"):
            pool.wait_until_started()
