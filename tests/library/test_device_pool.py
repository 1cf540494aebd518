"""Which device gets a request, and who is blamed for a failure. The runners are stand-ins."""

import math
import threading
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from tests.support.running import eventually
from vlmhost.base.errors import DeviceError, DeviceLostError, RunnerError
from vlmhost.base.progress import Reporter
from vlmhost.library.device_pool import DevicePool
from vlmhost.library.fleet import Fleet
from vlmhost.library.replica import Replica
from vlmhost.library.supervisor import RequestError, Supervisor
from vlmhost.library.ticket import NO_AFFINITY, Affinity, Ticket
from vlmhost.runner.capacity import Capacity


class FakeLane:
    most_tokens = 0

    def __init__(self, runner):
        self.runner = runner

    def abandon(self):
        pass


class FakeRunner:
    def __init__(self, name, lanes):
        self.name, self.has_failed, self.backend = name, False, {}
        self.hello = SimpleNamespace(context=100)
        self.capacity = Capacity([FakeLane(self) for _ in range(lanes)], lambda: True, bool)

    def close(self):
        self.has_failed = True


def replica(name, lanes=1, error=None):
    def start():
        if error:
            raise error
        return FakeRunner(name, lanes), 0.0

    device = SimpleNamespace(name=name, is_ready=lambda: False)
    return Replica(SimpleNamespace(device=device, start=start))


class Asked:
    """It brings down the runners in `errors`. One that is `held` runs until it is released."""

    def __init__(self, supervisor, affinity=NO_AFFINITY, remaining=math.inf, held=False, **errors):
        self.devices, self.company, self.error, self.upcoming = [], [], None, None
        self._errors, self._released, self.is_cancelled = errors, threading.Event(), False
        if not held:
            self._released.set()
        ticket = Ticket(affinity, remaining)
        self._thread = threading.Thread(target=self._ask, args=[supervisor, ticket], daemon=True)
        self._thread.start()
        eventually(lambda: ticket.tokens or ticket.replica)
        supervisor._pool.status()  # which waits for its dispatch
        eventually(lambda: ticket.replica or ticket in supervisor._pool._queue)

    def _ask(self, supervisor, ticket):
        plan = SimpleNamespace(tokens=10, prompt=SimpleNamespace(tiles=[self]), completion=self)
        try:
            list(supervisor.run(plan, ticket, lambda: self.is_cancelled))
        except Exception as error:
            self.error = error

    def run(self, lane, cancelled, upcoming):
        runner, self.upcoming = lane.runner, upcoming
        self.company.append(runner.capacity.running - 1)
        self.devices.append(runner.name)
        while not (self._released.wait(0.01) or runner.has_failed):
            pass
        if runner.has_failed or runner.name in self._errors:
            runner.has_failed = True
            raise self._errors.get(runner.name, RunnerError("crashed under another request"))
        return []

    def done(self):
        self._released.set()
        self._thread.join(60)
        assert not self._thread.is_alive()
        return self


@contextmanager
def started(*replicas, later=()):
    pool = DevicePool(replicas)
    supervisor, unseen = Supervisor(pool, Reporter()), iter([later])
    fleet = Fleet(pool, supervisor, lambda: next(unseen, ()))
    try:
        fleet.wait_until_started(every_device=True)
        yield supervisor
    finally:
        fleet.close()


def running(supervisor):
    return [each.running for each in supervisor._pool.status()]


def are_up(supervisor):
    return [each.is_up for each in supervisor._pool.status()]


def test_a_follow_up_waits_for_its_device_and_holds_up_no_other():
    with started(replica("a"), replica("b")) as pool:
        first = Asked(pool, Affinity("chat"), held=True)
        second, withdrawn = (Asked(pool, Affinity(None, ["unknown", "chat"])) for _ in range(2))
        assert Asked(pool).done().devices == ["b"]
        withdrawn.is_cancelled = True
        assert withdrawn.done().devices == []
        assert first.done().devices == second.done().devices == ["a"]


def test_the_last_questions_of_a_batch_are_not_left_to_one_device():
    with started(replica("a", 8), replica("b", 8)) as pool:
        asked = [Asked(pool, remaining=remaining, held=True) for remaining in reversed(range(6))]
        assert running(pool) == [2, 2]
        assert all(len(each.done().devices) == 1 for each in asked)


def test_a_device_with_one_lane_knows_its_next_request():
    with started(replica("a"), replica("b")) as pool:
        on_a, on_b = (Asked(pool, held=True) for _ in range(2))
        then, claimed = (Asked(pool, Affinity(key, [key]), held=True) for key in ("cat", "dog"))
        on_b.done()
        eventually(lambda: then.devices)
        assert then.upcoming == [claimed]
        on_a.done()
        assert [each.done().devices for each in (then, claimed)] == [["b"], ["b"]]


def test_a_request_that_brings_the_runner_down_is_tried_alone_and_then_blamed():
    with started(replica("a", 8)) as pool:
        assert Asked(pool).done().error is None
        other = Asked(pool, held=True)
        fatal = Asked(pool, a=RunnerError("crashed"))
        eventually(lambda: len(fatal.devices) >= 2 and len(other.devices) >= 2)
        assert other.done().error is None
        assert isinstance(fatal.done().error, RequestError)
        assert (fatal.devices, fatal.company[-1]) == (["a"] * 3, 0)
        assert are_up(pool) == [True]
        assert Asked(pool).done().error is None


@pytest.mark.parametrize(
    ("error", "tried"), [(RunnerError("crashed"), "aaab"), (DeviceLostError("lost"), "ab")]
)
def test_a_device_that_fails_is_left_out_until_no_other_is_left(error, tried):
    with started(replica("a"), replica("b")) as pool:
        asked = Asked(pool, Affinity("cat", ["cat"]), a=error).done()
        assert (asked.devices, asked.error) == (list(tried), None)
        assert Asked(pool).done().devices == ["b"]
        assert pool._pool.lanes == 1
        assert Asked(pool, b=DeviceLostError("lost too")).done().error
        assert Asked(pool).done().devices == ["a"]
        assert are_up(pool) == [True, False]


def test_devices_that_do_not_start():
    error = DeviceError("no room")
    with started(replica("a", error=error), replica("b")) as pool:
        assert Asked(pool).done().devices == ["b"]
    neither = started(replica("a", error=error), replica("b", error=error))
    with pytest.raises(DeviceError, match="no room"), neither:
        pass


def test_a_request_that_waits_goes_to_a_device_that_is_attached_later():
    with started(replica("a"), later=[replica("b")]) as pool:
        busy = Asked(pool, held=True)
        assert Asked(pool).done().devices == ["b"]
        assert busy.done().devices == ["a"]


def test_a_request_that_was_cancelled_for_a_close_starts_no_runner():
    closed = replica("a", error=AssertionError("started"))
    with pytest.raises(RunnerError, match="closed"):
        closed.start(lambda: True)
