"""What lets the runner build with no Vulkan SDK: our own declarations, and the stored SPIR-V."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from tests.support import native
from tests.support.running import ROOT

VULKAN = "native/vknn_vlm/vulkan"
HEADER = (ROOT / VULKAN / "api.h").read_text()


def abi_expressions():
    """A C++ expression for each size, offset, type and value that api.h declares."""
    code = re.sub(r"//.*", "", HEADER)
    for name in re.findall(r"using ((?:PFN_|Vk(?!\w+Function))\w+) =", code):
        yield f"typeid({name}).name()"
    for name in re.findall(r"enum (\w+)", code):
        yield f"sizeof({name})"
    yield from sorted(set(re.findall(r"\b(VK_\w+)(?:\[\])? =", code)))
    for name, members in re.findall(r"struct (\w+) \{(.*?)\};", code, re.DOTALL):
        yield from (f"sizeof({name})", f"alignof({name})")
        for member in re.findall(r"(\w+)(?:\[\w+\])?;", members):
            if not member.startswith("skipped"):
                yield f"offsetof({name}, {member})"
                yield f"typeid(decltype({name}::{member})).name()"


def abi_of(declarations, folder):
    prints = (f'std::cout << "{e} is " << ({e}) << "\\n";' for e in abi_expressions())
    includes = (f"#include <{name}>" for name in ("cstddef", "iostream", "typeinfo"))
    (folder / "abi.cpp").write_text(
        "\n".join([declarations, *includes, "int main() {", *prints, "}"])
    )
    native.run(["g++", "-std=c++17", "-w", folder / "abi.cpp", "-o", folder / "abi"])
    return native.run([folder / "abi"]).splitlines()


def test_our_declarations_match_the_official_headers(tmp_path):
    official = abi_of("#define VK_ENABLE_BETA_EXTENSIONS\n#include <vulkan/vulkan.h>", tmp_path)
    assert abi_of(HEADER, tmp_path) == official

    # Nothing is declared in a form that abi_expressions overlooks.
    name = r"\b(?:PFN_vk|Vk|VK_)\w+"
    unchecked = set(re.findall(name, HEADER)) - set(re.findall(name, " ".join(official)))
    opaque = set(re.findall(r"struct (\w+)[;*]", HEADER))
    assert unchecked - opaque == {"VK_NULL_HANDLE", "VkCreateFunction", "VkDestroyFunction"}


def check_shaders(root, **environment):
    command = [sys.executable, root / "scripts/compile-shaders", "--check"]
    return subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, check=False
    )


def test_the_stored_spirv_is_fresh():
    done = check_shaders(ROOT)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("shaders/norm.comp", "1e-30", "1e-20"),
        ("shaders/common.glsl", "memoryBarrierShared();", ""),
        ("spirv.inc", ",64,1,1,", ",32,1,1,"),
    ],
)
def test_an_edit_is_noticed_with_any_version_of_glslc(tmp_path, file, old, new):
    for folder in ("scripts", VULKAN):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    (tmp_path / "glslc").write_text("#!/bin/sh\necho another version\n")
    (tmp_path / "glslc").chmod(0o755)
    assert check_shaders(tmp_path, PATH=str(tmp_path)).returncode == 0

    edited = tmp_path / VULKAN / file
    edited.write_text(edited.read_text().replace(old, new, 1))
    done = check_shaders(tmp_path, PATH=str(tmp_path))
    assert done.returncode == 1
    assert "Run scripts/compile-shaders" in done.stderr
