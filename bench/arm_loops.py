"""The arm64 kernels, and llama.cpp's, through llvm-mca, since an emulator cannot time them.

    python bench/arm_loops.py [PATTERN]      only the figures that match, such as "i8mm.*q4"

qemu runs one task of a kernel and logs each instruction, and llvm-mca schedules that trace. These
are a model's figures, not timings: every load hits the L1 cache, and every branch is predicted.
Zig's clang compiles both programs. llama.cpp's sources come from `bench/peers/install llama`, and
without them its column is empty. llvm-mca must be of version 19 or newer, which has models of these
cores. Set LLVM_MCA if it has another name.
"""

import functools
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from vlmhost.build import sources, toolchains

CASES = Path(__file__).with_name("arm")
WORK = Path(__file__).parents[1] / "build/arm-loops"
GGML = WORK.parent / "peers/llama/ggml"
(ZIG,) = toolchains.for_target("static-arm64")


class Core(NamedTuple):
    kernels: str
    name: str
    features: str
    int8_peak: int  # multiply-adds a cycle
    fp32_peak: int = 8


class Case(NamedTuple):
    label: str
    ours: str  # the arguments that arm/case.h describes
    peer: str | None


CORES = [
    Core("dotprod", "neoverse-n1", "+dotprod", 32),
    Core("i8mm", "neoverse-n2", "+dotprod+i8mm", 64),
]
TABLE = [
    *(
        Case(
            f"{weights}, {rows} row{'s' * (rows > 1)}",
            f"linear {weights} {rows}",
            f"linear {weights} {rows}",
        )
        for weights in ("q8", "q4")
        for rows in (1, 8, 48)
    ),
    Case("q8 of the vision tower, 48 rows", "linear vision 48", "linear q8 48"),
    Case("f16, 48 rows", "linear f16 48", None),
    Case("attention, decoding", "attention f16 3", "attention f16 3"),
    Case("attention, prefill", "attention f16 48", "attention f16 64"),
    Case("attention, decoding, 8-bit KV cache", "attention bytes 3", "attention f16 3"),
    Case("attention, prefill, 8-bit KV cache", "attention bytes 48", "attention f16 64"),
    Case("attention of the vision tower", "attention vision 48", "attention f16 64"),
]


def zig(tool: str, *arguments: object) -> None:
    command = [ZIG.compiler[0], tool, "-target", "aarch64-linux-musl", *map(str, arguments)]
    subprocess.run(command, env=ZIG.environment(), check=True)


def build(name: str, core: Core, files: dict[Path, str], *flags: str) -> Path:
    """Each file comes with its own flags. Zig's cache makes a second run quick."""
    WORK.mkdir(parents=True, exist_ok=True)
    objects = [WORK / f"{name}-{core.kernels}-{number}.o" for number in range(len(files))]
    common = ["-DNDEBUG", "-g0", "-ffunction-sections", "-fdata-sections", "-fno-sanitize=all"]
    for (file, own), out in zip(files.items(), objects, strict=True):
        tool = ["cc"] if file.suffix == ".c" else ["c++", "-std=c++17"]
        zig(*tool, *common, *flags, *own.split(), "-c", file, "-o", out)
    program = WORK / f"{name}-{core.kernels}"
    zig("cc", "-O3", "-Wl,--gc-sections", *objects, "-o", program)
    return program


@functools.cache
def ours(core: Core) -> Path:
    files = {
        CASES / "ours.cpp": f"-DKERNELS=k{core.kernels.capitalize()}Kernels",
        sources.FOLDER / f"cpu/{core.kernels}.cpp": "-ffp-contract=fast -fno-math-errno",
    }
    target = toolchains.ZIG_ARM_BASE + core.features
    return build("ours", core, files, "-O3", target, f"-I{sources.FOLDER}")


@functools.cache
def peer(core: Core) -> Path:
    """As it builds itself on such a core, with fp16 arithmetic."""
    cpu = GGML / "src/ggml-cpu"
    traced = [CASES / "peer.cpp", cpu / "arch/arm/repack.cpp", cpu / "vec.cpp", cpu / "ggml-cpu.c"]
    linked = [GGML / "src/ggml.c", GGML / "src/ggml-quants.c", cpu / "quants.c"]
    linked += [cpu / "arch/arm/quants.c", cpu / "repack.cpp"]
    files = dict.fromkeys(traced, "-O3") | dict.fromkeys(linked, "-O0")
    target = f"{toolchains.ZIG_ARM_BASE}{core.features}+fullfp16"
    generated = GGML.parent / "build/ggml/src"
    includes = [f"-I{folder}" for folder in (GGML / "include", GGML / "src", cpu, generated)]
    return build("peer", core, files, target, "-w", "-D_GNU_SOURCE", "-fno-exceptions", *includes)


@functools.cache
def instructions(program: Path) -> dict[int, str]:
    """By address. llvm-mca gives a call 100 cycles, so calls become plain branches."""
    command = ["llvm-objdump", "-d", "--no-show-raw-insn", "--mattr=+v8.6a,+fullfp16", str(program)]
    listing = subprocess.check_output(command, text=True)
    listing = re.sub(r"0x\w+ <.*", ".", re.sub(r"\tbl(r?)\t", r"\tb\1\t", listing))
    return {int(at, 16): text for at, text in re.findall(r"(?m)^ *(\w+): +\t(.*)", listing)}


def trace(program: Path, arguments: str) -> tuple[int, list[str]]:
    """The task's multiply-adds, and the instructions that it ran."""
    command = ["qemu-aarch64", "-cpu", "max", "-d", "in_asm,exec,nochain", str(program)]
    done = subprocess.run(command + arguments.split(), capture_output=True, text=True, check=True)
    code = instructions(program)
    blocks = {}  # qemu lists a run of instructions once, and then logs only where it starts
    for block in re.findall(r"IN:.*\n((?:0x.*\n)+)", done.stderr):
        addresses = [int(line.partition(":")[0], 16) for line in block.splitlines()]
        blocks[addresses[0]] = [code[address] for address in addresses]
    _, between, _ = re.split(r"\] trace_mark\n", done.stderr)
    starts = re.findall(r"Trace \d+: \w+ \[\w+/(\w+)/", between)[:-1]
    return int(done.stdout), [text for start in starts for text in blocks[int(start, 16)]]


@functools.cache
def rate(program: Path, arguments: str, core: Core) -> float:
    products, ran = trace(program, arguments)
    command = [os.environ.get("LLVM_MCA", "llvm-mca"), "-mtriple=aarch64", f"-mcpu={core.name}"]
    command += ["-iterations=1", "-instruction-info=false", "-resource-pressure=false"]
    report = subprocess.run(
        command, input="\n".join(ran), capture_output=True, text=True, check=True
    ).stdout
    return products / int(re.findall(r"Total Cycles:\s+(\d+)", report)[0])


def cells(core: Core, case: Case) -> list[str]:
    figure = rate(ours(core), case.ours, core)
    peak = core.fp32_peak if re.search("f16|bytes", case.ours) else core.int8_peak
    own = f"{figure:.1f} ({figure / peak:.0%})"
    if not (case.peer and GGML.exists()):
        return [own, "", ""]
    theirs = rate(peer(core), case.peer, core)
    return [own, f"{theirs:.1f}", f"{figure / theirs:.2f}x"]


def main(pattern: str = "") -> None:
    heads = [head for core in CORES for head in (f"`{core.kernels}`", "llama.cpp", "Advantage")]
    print(f"| Task | {' | '.join(heads)} |\n| --- |{' --: |' * len(heads)}")
    for case in TABLE:
        row = []
        for core in CORES:
            is_wanted = re.search(pattern, f"{core.kernels} {case.label}")
            row += cells(core, case) if is_wanted else [""] * 3
        if any(row):
            print(f"| {case.label} | {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
