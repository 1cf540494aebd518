"""Vulkan drivers to test on, the shim that adds faults to them, and the runner's GPU files."""

import functools
import platform
import re
import subprocess
from array import array
from pathlib import Path

from tests.support import native
from tests.support.running import CAT, ROOT, WORK
from vlmhost.base.progress import Reporter
from vlmhost.convert import converter
from vlmhost.models.catalogue import ALIASES
from vlmhost.models.synthetic import RandomCheckpoint

KERNEL_SETS = [
    f"{arithmetic}{form}"
    for arithmetic in ("fp32", "fp16", "int8")
    for form in ("", "-wide", "-texel", "-wide-texel")
]
ON_GPU = {"vision": "vulkan", "decoder": "vulkan"}
ON_CPU = {"vision": "cpu", "decoder": "cpu"}


@functools.cache
def swiftshader():
    """The environment that selects it. Debian ships it only inside Chromium."""
    folder = WORK / "swiftshader"
    architecture = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]
    with native.locked(folder):
        unpack = [ROOT / "tests/rigs/debian-packages", folder, "installed", architecture]
        subprocess.run([*unpack, "chromium-common"], check=True)
    (manifest,) = folder.glob("**/vk_swiftshader_icd.json")
    return {"VK_ICD_FILENAMES": str(manifest)}


def lavapipe_manifest():
    return next(Path("/usr/share/vulkan/icd.d").glob("lvp_icd*.json"))


def shim(**settings):
    """The environment that puts tests/native/driver_shim.cpp in the loader's place."""
    return {
        "LD_LIBRARY_PATH": str(native.build("release") / "shim"),
        "VKNN_WARM_UP_MS": "20",  # a software driver has no clocks to raise
        "SHIM_LOADER": str(next(Path("/usr/lib").glob("*/libvulkan.so.1"))),
    } | {f"SHIM_{name.upper()}": str(value) for name, value in settings.items()}


@functools.cache
def binaries():
    """Each shader's name, and a file with its SPIR-V."""
    listing = (ROOT / "native/vknn_vlm/vulkan/spirv.inc").read_text()
    folder = WORK / f"spirv-{re.search(r'[0-9a-f]{64}', listing)[0][:16]}"
    folder.mkdir(parents=True, exist_ok=True)
    found = {}
    with native.locked(folder):
        for name, words in re.findall(r"uint32_t (\w+)\[\] = \{([^}]*)", listing):
            found[name] = path = folder / f"{name}.spv"
            if not path.exists():
                path.write_bytes(array("I", map(int, re.findall(r"\d+", words))))
    return found


def pipelines_in(log):
    """Each pipeline in the shim's log, as (the shader's name, its constants)."""
    names = {str(path.stat().st_size): name for name, path in binaries().items()}
    assert len(names) == len(binaries())
    lines = (line.split() for line in log.read_text().splitlines())
    return {(names[words[1]], " ".join(words[2:])) for words in lines if words[0] == "pipeline"}


def asking_auto(ask, runner, cache):
    """`ask` about a picture with its own cache, where the software driver poses as hardware."""

    def auto(*arguments, env=None, **settings):
        env = shim(hardware=1, **settings) | {"VLMHOST_CACHE": cache} | (env or {})
        return ask("--runner", runner, "--json", "-i", CAT, *arguments, env=env)

    return auto


def stored_verdict(cache, subject="gpu"):
    """The only one on a GPU, or with the subject "tower" on an accelerator."""
    (path,) = cache.glob(f"gpu/{subject}-*.verdict")
    return dict(line.split(" ", 1) for line in path.read_text().splitlines()[3:])


def edit_verdict(cache, subject="gpu", **changes):
    """Changes the only stored verdict, since no real one favours a software driver."""
    (path,) = cache.glob(f"gpu/{subject}-*.verdict")
    version = path.read_text().splitlines()[1]
    fields = stored_verdict(cache, subject) | changes
    fields.pop("problem", None)
    text = f"{version}\n\n" + "".join(f"{key} {value}\n" for key, value in fields.items())
    write_cache_file(path, text)


def write_cache_file(path, text):
    checksum = 0xCBF29CE484222325  # FNV-1a, as in base/files.cpp
    for byte in text.encode():
        checksum = (checksum ^ byte) * 0x100000001B3 % 2**64
    path.write_text(f"{checksum:016x}\n{text}")


def shallow_model(alias, weights, out):
    """Random weights in an alias's shape, with the whole vocabulary but only two decoder layers."""
    shape = ALIASES[alias].config
    cuts = {
        "vision_config": {"num_hidden_layers": 1, "depth": 1, "deepstack_visual_indexes": [0]},
        "text_config": {
            "num_hidden_layers": 2,
            "layer_types": ["linear_attention", "full_attention"],
        },
    }
    shape = shape | {
        part: {key: cut.get(key, value) for key, value in shape[part].items()}
        for part, cut in cuts.items()
    }
    checkpoint = RandomCheckpoint(shape, alias)
    converter.write(checkpoint, converter.describe(checkpoint, alias, weights), out, Reporter())
    return out
