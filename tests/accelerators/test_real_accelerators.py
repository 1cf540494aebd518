"""Real weights and full-size towers on OpenVINO and on Qualcomm's emulator."""

import pytest

from tests.families.test_real_weights import DEFAULT, EXACT, SMALL, description, matrix, quality
from tests.support import accelerators
from tests.support.reference import PHOTOS
from tests.support.running import vlmhost
from vlmhost import Session

pytestmark = [pytest.mark.slow, accelerators.x86_only]


@pytest.fixture(autouse=True)
def _libraries(monkeypatch):
    accelerators.install(monkeypatch)


@pytest.mark.parametrize(
    ("alias", "photo"),
    [
        (SMALL, PHOTOS[1]),
        *(matrix(SMALL, photo) for photo in PHOTOS if photo != PHOTOS[1]),
        *(matrix(DEFAULT, photo) for photo in PHOTOS),
    ],
    ids=lambda value: getattr(value, "name", value),
)
def test_openvino_gives_the_greedy_ids(alias, photo):
    done = vlmhost("ask", *EXACT, "-m", alias, "--backend", "openvino", "-i", photo, "-n", 80)
    assert done.ids == [description(alias, photo)[1]]
    assert done.records[0]["backend"]["vision"] == "openvino"


@pytest.mark.matrix
@pytest.mark.parametrize(
    ("chip", "bound"), [("SM8650", 0.006), ("SM8635", 0.01)], ids=["fp16", "w8a16"]
)
def test_the_emulated_npu_keeps_the_answers(chip, bound, monkeypatch):
    """A quarter of an hour for each photo. The decoder is exact, so the error is the tower's."""
    monkeypatch.setenv("VLMHOST_QNN_CHIP", chip)
    tokens, kl, agreement = quality(
        SMALL, PHOTOS[:3], backend="qnn", weights="f16", precision="high"
    )
    print(f"\n{SMALL} {chip}: KL {kl:.5f}, same top token {agreement:.1%}, {tokens} tokens")
    assert kl <= bound


@pytest.mark.matrix
@pytest.mark.parametrize("chip", ["SM8650", "SM8750", "SM8850"])
@pytest.mark.parametrize("model", [SMALL, "synthetic:smolvlm2-2.2b"])
def test_whole_towers_compile_with_no_node_on_the_cpu(model, chip, monkeypatch):
    monkeypatch.setenv("VLMHOST_QNN_CHIP", chip)
    with Session(model, local=True, backend="qnn") as session:
        assert session.start().backend["vision"] == "qnn"
