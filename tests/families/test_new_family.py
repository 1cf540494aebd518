"""The example of docs/adding-a-family.md, as one new folder and no edit elsewhere."""

import json
import re
import sys

import pytest

from tests.support.running import ROOT, vlmhost
from vlmhost.models.catalogue import ALIASES

ALIAS = "qwen2.5-0.5b"
PAGE = (ROOT / "docs/adding-a-family.md").read_text()
FILES = dict(re.findall(r"```python\n# (\S+)\n(.*?)```", PAGE, re.DOTALL))


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "families/qwen2").mkdir(parents=True)
    for path, source in FILES.items():
        if path.startswith("vlmhost/"):
            (tmp_path / path.removeprefix("vlmhost/")).write_text(source)
    return folder


@pytest.fixture
def with_family(folder):
    """Runs vlmhost as if the folder lay in its package."""
    source = (
        f"from vlmhost import families; families.__path__.append({str(folder.parent)!r}); "
        "from vlmhost.__main__ import main; main()"
    )
    return lambda *arguments: vlmhost(*arguments, program=[sys.executable, "-c", source]).ok()


def test_its_alias_is_listed_after_the_others(with_family):
    (records,) = with_family("models", "--json").records
    aliases = [record for record in records if "hub_id" in record]
    assert [record["name"] for record in aliases] == [*ALIASES, ALIAS]
    assert aliases[-1]["memory_bytes"] > aliases[-1]["parameters"]
    assert not aliases[-1]["vision"]


@pytest.mark.slow
def test_its_checkpoint_converts_and_gives_the_logits_of_transformers(with_family, tmp_path):
    maker = {}
    exec(FILES["tests/families/makers/qwen2.py"], maker)
    checkpoint, model = maker["MAKERS"]["qwen2"](tmp_path / "checkpoint"), tmp_path / "m.gguf"
    assert json.loads((checkpoint / "config.json").read_text())["model_type"] == "qwen2"
    with_family("convert", checkpoint, "--weights", "f16", "--out", model)
    options = ["-m", model, "--against", checkpoint, "--precision", "high", "-n8", "--json"]
    (record,) = with_family("verify", "--local", *options).records
    assert record["stages"][-1]["figures"]["kl"] < 1e-8


@pytest.mark.slow
def test_its_alias_runs_with_synthetic_weights(with_family, folder):
    with (folder / "__init__.py").open("a") as file:  # at full size it would take 600 MB
        file.write("_HALF_BILLION.update(num_hidden_layers=1, vocab_size=512)\n")
    try:
        done = with_family("ask", "--local", "-m", f"synthetic:{ALIAS}", "-n4", "--json", "Hello")
    finally:
        with_family("models", "remove", f"synthetic:{ALIAS}")
    assert len(done.ids[0]) == 4
