"""Compiles our pipelines with Mesa's Adreno and Mali drivers, for statistics. Nothing runs."""

import platform
import re
import subprocess
from pathlib import Path

from tests.support import gpu, native
from tests.support.running import CAT, ROOT, WORK, vlmhost

GPUS = ["adreno630", "adreno740", "adreno750", "mali-g52"]
MODELS = [
    (alias, weights)
    for alias in ("smolvlm2-256m", "smolvlm2-2.2b", "qwen3.5-0.8b", "qwen3-vl-2b")
    for weights in ("f16", "q8", "q4")
]


def pipelines_of(model, kernel_sets, log: Path):
    """Each pipeline that a question uses, as (the shader's name, its constants)."""
    for kernels in kernel_sets:
        env = gpu.shim(log=log, idle=1) | {"VKNN_GPU_KERNELS": kernels}
        runner = native.build("release") / "runner/vknn_vlm"
        question = ["-m", model, "--runner", runner, "--backend=vulkan", "-n2", "-i", CAT]
        vlmhost("ask", "--local", "--precision=low", *question, env=env).ok()
    return gpu.pipelines_in(log)


def all_pipelines(folder: Path, models=MODELS):
    found = set()
    buffer_sets = [name for name in gpu.KERNEL_SETS if "texel" not in name]
    for alias, weights in models:
        model = gpu.shallow_model(alias, weights, folder / "model.gguf")
        kernel_sets = buffer_sets if weights == "q8" else buffer_sets[:2]
        found |= pipelines_of(model, kernel_sets, folder / "log")
        model.unlink()
    # Where sequences decode together, GEMV's last two constants are its norm and its 4 rows.
    gemv = [rest.split() for name, rest in found if name == "linear_gemv"]
    found |= {("linear_gemv", " ".join([*rest[:-1], "4"])) for rest in gemv if rest[-2] != "2"}
    # A texel shader takes the same constants as its storage-buffer form.
    found |= {(f"{name}_texel", rest) for name, rest in found if name.startswith("linear")}
    return sorted(found)


def compile_on(phone_gpu, pipelines):
    """The compiler's figures for each, or None where the GPU lacks the feature that it needs."""
    folder, program = WORK / "phone-gpu", WORK / "compile_pipelines"
    rig = [ROOT / "tests/rigs/phone-gpu", folder, phone_gpu, program]
    with native.locked(folder):
        _build(program)
        subprocess.run(rig, input=b"", capture_output=True, check=True)  # unpacks the drivers
        files = gpu.binaries()
    lines = [
        f"{files[name]} {_feature(name)} {_texel_bindings(name)} {constants}\n"
        for name, constants in pipelines
    ]
    done = subprocess.run(rig, input="".join(lines), capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr[-3000:]

    mali = iter(re.findall(r"shader: (\d+ inst.*)", done.stderr))
    figures = []
    for line in filter(None, done.stdout.splitlines()):
        if line == "unsupported":
            figures.append(None)
        elif phone_gpu.startswith("mali"):
            figures.append(
                {
                    name: value
                    for value, name in (part.split(" ", 1) for part in next(mali).split(", "))
                }
            )
        else:
            figures.append(
                {
                    name: int(value)
                    for name, value in (pair.split("=") for pair in line.split("\t")[1:])
                }
            )
    return dict(zip(pipelines, figures, strict=True))


def spills(figures):
    if "spills:fills" in figures:
        return sum(map(int, figures["spills:fills"].split(":")))
    return figures["STP Count"] + figures["LDP Count"]


def _feature(shader):
    return {"linear_gemm_fp16": "fp16", "linear_gemm_int8": "int8"}.get(
        shader.removesuffix("_texel"), "none"
    )


def _texel_bindings(shader):
    return 2 if shader.endswith("_texel") else 0


def _build(program):
    source = ROOT / "tests/native/compile_pipelines.cpp"
    if not program.exists() or program.stat().st_mtime < source.stat().st_mtime:
        compiler = "g++" if platform.machine() == "aarch64" else "aarch64-linux-gnu-g++"
        native.run(
            [
                compiler,
                "-std=c++17",
                "-O1",
                "-Wall",
                "-Werror",
                "-idirafter",
                "/usr/include",
                source,
                "-o",
                program,
            ]
        )
