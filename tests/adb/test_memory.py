"""Which models a phone's memory takes."""

import dataclasses
import platform
import re

import pytest

from vlmhost.adb import facts, memory
from vlmhost.models.sizes import alias_footprint

# MemTotal and MemAvailable in KiB, of phones that are sold as having this much.
PHONES = {
    "16 GB": (15_600_000, 500_000),
    "8 GB": (7_600_000, 1_500_000),
    "4 GB": (3_700_000, 900_000),
}


def phone_with(total, available, abi="arm64-v8a"):
    return facts.parse(f"abi={abi}\nMemTotal: {total} kB\nMemAvailable: {available} kB\n")


@pytest.mark.parametrize(
    ("phone", "model", "weights", "outcome"),
    [
        ("16 GB", "smolvlm2-500m", "q8", "fits"),
        ("16 GB", "smolvlm2-2.2b", "f16", "fits"),
        ("16 GB", "llama-2-7b", "q8", "warned"),
        ("16 GB", "llama-2-7b", "f16", "refused"),
        ("8 GB", "smolvlm2-2.2b", "q4", "fits"),
        ("8 GB", "smolvlm2-2.2b", "f16", "refused"),
        ("4 GB", "smolvlm2-500m", "q8", "fits"),
        ("4 GB", "smolvlm2-2.2b", "q8", "refused"),
    ],
)
def test_android_is_judged_by_its_total(phone, model, weights, outcome):
    short = memory.shortage(phone_with(*PHONES[phone]), alias_footprint(model, weights))
    assert ("fits" if not short else "refused" if short.fatal else "warned") == outcome


def test_each_remedy_for_a_refusal_is_accepted():
    phone, need = phone_with(*PHONES["4 GB"]), alias_footprint("smolvlm2-2.2b", "q8")
    assert need.kv_cache == 8192 * 24 * 2 * 2048 * 2
    remedy = memory.shortage(phone, need).remedy
    context, *model = re.match(
        r"Use --context (\d+), or --model (\S+) --weights (\S+)", remedy
    ).groups()
    assert not memory.shortage(phone, dataclasses.replace(need, context=int(context))).fatal
    assert memory.shortage(phone, dataclasses.replace(need, context=int(context) + 512)).fatal
    assert memory.shortage(phone, alias_footprint(*model)) is None


def test_linux_frees_no_apps_and_an_unknown_memory_is_not_judged():
    need = alias_footprint("smolvlm2-500m", "q8")
    assert not memory.shortage(phone_with(*PHONES["16 GB"], abi=""), need).fatal
    assert memory.shortage(facts.parse(""), need) is None


@pytest.fixture
def android(rig):
    return rig.add(android="arm64-v8a" if rig.is_arm64 else platform.machine())


def test_a_phone_full_of_cached_apps_answers_without_a_warning(rig, android, tiny, runner):
    android.control("memory", "15600000 50000")
    assert "memory" not in rig.vlmhost("ask", *tiny, "--runner", runner, "Hi").ok().stderr


def test_a_refusal_can_be_overridden_and_never_blocks_deploy(rig, android, model, runner):
    android.control("memory", "100000 50000")
    options = ["-m", model, "--runner", runner]
    rig.vlmhost("ask", *options, "Hi").refused(3, "too little memory", "VLMHOST_NO_MEMORY_CHECK=1")
    assert android.files() == []
    assert "may run short of memory" in rig.vlmhost("deploy", *options).ok().stderr
    done = rig.vlmhost("ask", *options, "-n", 3, "Hi", env={"VLMHOST_NO_MEMORY_CHECK": 1}).ok()
    assert "memory" not in done.stderr


def test_the_context_and_the_precision_count_before_anything_is_converted(rig, android, runner):
    android.control("memory", "7600000 1500000")
    question = ["ask", "-m", "synthetic:llama-3.2-1b", "--runner", runner, "Hi"]
    done = rig.vlmhost(*question, "--context=100000", "--precision=high")
    done.refused(3, "6.6 GB of KV cache for a context of 100000", "Use --context 65024")
    assert "Converting" not in done.stderr
