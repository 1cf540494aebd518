"""An adapter on the real 256M, against peft."""

import pytest

from tests.conftest import SMALL
from tests.support.adapters import make_adapter
from tests.support.families import InProcess
from vlmhost.base.progress import Reporter
from vlmhost.models import store

pytestmark = pytest.mark.matrix


def test_the_merged_model_computes_what_peft_does(tmp_path, monkeypatch, runner):
    base = store.locate(SMALL, Reporter()).on_disk().folder
    adapter = make_adapter(base, tmp_path / "lora", r=8, lora_alpha=16)
    monkeypatch.setenv("VLMHOST_CACHE", str(tmp_path / "cache"))
    exact = ["--local", "--runner", runner, "--backend", "cpu", "--precision", "high", "-n16"]
    done = InProcess("verify", "-m", adapter, "--weights", "f16", *exact, "--json").ok()
    stages = done.records[0]["stages"]
    print("\n".join(stage["detail"] for stage in stages))
    assert stages[-1]["figures"]["kl"] < 1e-4  # the sums are rounded to f16
    assert stages[-1]["figures"]["agreement"] == 1

    unmerged = InProcess("verify", "-m", SMALL, "--against", adapter, "--weights", "f16", *exact)
    print(unmerged.stdout)
    assert unmerged.status == 1
