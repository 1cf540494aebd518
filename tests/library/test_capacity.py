"""One queue, and one owner of each runner's capacity, with real runners."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from PIL import Image

from tests.library.test_parallel import all_at_once, load, one_by_one, requests_for, result, started
from tests.support import gpu
from tests.support.running import CAT, eventually
from vlmhost.base.settings import Generation, ModelSettings
from vlmhost.device import LocalDevice
from vlmhost.library.model import Model
from vlmhost.library.request import Request
from vlmhost.library.submission import Submission, Task
from vlmhost.prompt.messages import Message
from vlmhost.protocol import MAX_LANES


def leave_room_for(replica, further):
    """Sequences of 300 tokens, beside the first."""
    need = replica._launcher._footprint
    replica._launcher._memory_budget = need.total + further * need.further_sequence(300)


def running(model):
    return [each.running for each in model.pool.status()]


@pytest.mark.parametrize("further", [0, 2])
def test_only_as_many_lanes_are_used_as_fit_the_memory(model, further):
    with load(model) as model, ThreadPoolExecutor() as threads:
        leave_room_for(model.pool.replicas[0], further)
        requests = requests_for(model, 4)
        alone = one_by_one(model, requests)
        holding = started(model, requests[: further + 1])
        waiting = model.complete(Request(*requests[3]))
        waited = threads.submit(result, waiting)
        eventually(lambda: model.pool.load == further + 2)
        assert running(model) == [further + 1] == [model.pool.lanes]
        waiting.cancel()
        assert waited.result() == ([], "cancelled", None)
        assert list(map(result, holding)) == alone[: further + 1]
        assert all_at_once(model, requests) == alone


def test_requests_that_memory_keeps_waiting_go_to_whichever_device_is_idle_first(model):
    devices = [LocalDevice(), LocalDevice()]
    devices[0].name, devices[1].name = "a", "b"
    settings = ModelSettings(model, backend="cpu", threads=1)
    unseen = iter([devices])
    with Model(settings, discover=lambda: next(unseen, [])) as model:
        model.start(every_device=True)
        for replica in model.pool.replicas:
            leave_room_for(replica, 0)
        requests = requests_for(model, 4)
        on_a, on_b = started(model, requests[:2])
        with ThreadPoolExecutor(MAX_LANES) as threads:
            waiting = [model.complete(Request(*requests[2])) for _ in range(MAX_LANES)]
            answered_by = threads.map(lambda answer: answer.to_dict()["device"], waiting)
            eventually(lambda: model.pool.load == 2 + MAX_LANES)
            assert running(model) == [1, 1]
            assert on_b.to_dict()["device"] == "b"
            assert set(answered_by) == {"b"}
        assert running(model) == [1, 0]
        assert on_a.to_dict()["device"] == "a"


@pytest.mark.slow  # it builds the shim
def test_the_pool_uses_all_lanes_once_a_gpu_has_fallen_back_to_the_cpu(
    model, runner, tmp_path, monkeypatch
):
    for name, value in (gpu.shim(hardware=1) | {"VLMHOST_CACHE": str(tmp_path)}).items():
        monkeypatch.setenv(name, value)
    with Model(ModelSettings(model, local=True, precision="high", runner=runner)) as model:
        model.start()
        model.close()
        gpu.edit_verdict(tmp_path, **gpu.ON_GPU, kernels="fp32", row="narrow")
        monkeypatch.setenv("SHIM_FAULT", "lost")
        assert (model.start().backend, model.pool.lanes) == (gpu.ON_GPU, 1)
        question = [Message.of("user", "What?", [model.pictures.attach(CAT).tiling])]
        answers = started(model, [(question, Generation(200))] * MAX_LANES)
        assert running(model) == [MAX_LANES] == [model.pool.lanes]
        assert answers[0].to_dict()["backend"] == gpu.ON_CPU


def test_with_one_lane_the_next_picture_is_sent_before_this_answer_ends(model, monkeypatch):
    def prepare(colour):
        return model.pictures.attach(Image.new("RGB", (4, 4), colour)).tiling

    def run(tiling, complete):
        answer = complete(Request([Message.of("user", "?", [tiling])], Generation(3)))
        yield answer.timings.vision_ms

    with load(model) as model:
        runner, sent = model.start(), []
        monkeypatch.setattr(runner.capacity, "_is_on_cpu", lambda: False)
        (first,) = started(model, [([Message.of("user", "Hi")], Generation(3))])
        write = runner._process.write
        monkeypatch.setattr(runner._process, "write", lambda data: (sent.append(data), write(data)))
        tasks = [Task(partial(prepare, colour), run) for colour in ("red", "blue")]
        with Submission(model, tasks, lambda: 8) as submission:
            eventually(lambda: sum(each.tokens > 0 for each in model.pool._queue) == 2)
            first.wait()
            assert all(submission)  # each is told how long its own picture took
    assert [each.split()[0] for each in sent] == [b"turn", b"pixels", b"turn", b"pixels", b"turn"]
