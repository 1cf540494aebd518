"""Writes a model file from a checkpoint, holding one matrix in memory at a time."""

import math
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from vlmhost.base.progress import Progress, Reporter
from vlmhost.build.plan import Plan
from vlmhost.convert import CALIBRATED_KEY, calibration, draft, q4, quantise
from vlmhost.convert.tensors import Tensors
from vlmhost.families.checkpoint import Checkpoint
from vlmhost.families.recipe import Constant, Linear, Quantisation, Step
from vlmhost.modelfile.info import Metadata

_ALIGNMENT = 64  # a cache line, and the widest vector
# The embedding keeps 8 bits in q4 too. Giving them to the last three MLPs instead makes the 256M
# 10 MB smaller at about the same KL divergence, but decoding then reads 5% more.
_COMMON_SHARE = 12  # in q4, this fraction of the output matrix keeps 8 bits: one twelfth
_BLOCK_WEIGHTS = 1 << 25
_DRAFT_WEIGHTS = 1 << 18  # at once; these stay in the cache
_ALL = slice(None)


@dataclass(frozen=True)
class _Vector:
    """An fp32 tensor: the `rows` of the recipe's `source`."""

    name: str
    source: str
    rows: slice
    shape: tuple[int, ...]

    def tensors(self) -> quantise.Forms:
        return {self.name: (self.shape, np.float32)}

    @property
    def size(self) -> int:
        return math.prod(self.shape)


@dataclass(frozen=True)
class _Matrix:
    """A matrix in panels: the `rows` of the recipe's `source`."""

    name: str
    source: str
    rows: slice
    layout: quantise.Layout

    def tensors(self) -> quantise.Forms:
        return {f"{self.name}.{ending}": form for ending, form in self.layout.arrays().items()}

    @property
    def size(self) -> int:
        return self.layout.rows * self.layout.cols


def write(
    checkpoint: Checkpoint,
    metadata: Metadata,
    tables: Mapping[str, NDArray[Any]],
    steps: Sequence[Step],
    out: Path,
    reporter: Reporter,
) -> None:
    """`tables` are stored as they are. They come first, so that the file ends with its weights."""
    entries = [entry for step in steps for entry in _entries(step, metadata)]
    four_bit = {e.name: e for e in entries if isinstance(e, _Matrix) and e.layout.bits == 4}
    runner = Plan("host", reporter).runner() if four_bit and not checkpoint.is_random else None
    if four_bit:
        metadata = {**metadata, CALIBRATED_KEY: int(runner is not None)}
    calibrated = four_bit if runner else {}

    forms: quantise.Forms = {name: (each.shape, each.dtype.type) for name, each in tables.items()}
    forms |= {name: form for entry in entries for name, form in entry.tensors().items()}
    if head := _head_to_draft(entries):
        forms |= draft.tensors(head.layout) | _draft_mean(head).tensors()

    offsets, size = _write_header(out, metadata, forms)
    with out.open("rb+") as file:
        file.truncate(size)
        body = _Body(file, offsets, checkpoint, Tensors(checkpoint, steps))
        body.store(tables, list(tables.values()))
        label = f"Converting {metadata['general.name']} to {metadata['vknn.weights']}"
        with reporter.task(label) as progress:
            body.write_all([entry for entry in entries if entry.name not in calibrated], progress)
            if head:
                body.write_draft(head)
        if runner:
            samples = calibration.samples(metadata)
            label = f"Calibrating {len(calibrated)} matrices for 4 bits, which can take minutes"
            with (
                reporter.task(label) as progress,
                closing(calibration.linear_inputs(runner, out, samples)) as inputs,
            ):
                body.write_calibrated(calibrated, inputs, progress)


def _entries(step: Step, metadata: Metadata) -> Iterator[_Vector | _Matrix]:
    if not isinstance(step, Linear):
        shape = step.values.shape if isinstance(step, Constant) else step.shape
        yield _Vector(step.name, step.name, _ALL, shape)
        return
    for name, rows, layout in _pieces(step, _bits(step, metadata)):
        yield _Matrix(name, step.name, rows, layout)
        if step.bias:
            yield _Vector(f"{name}.bias", f"{step.name}.bias", rows, (layout.rows,))


def _pieces(step: Linear, bits: int) -> Iterator[tuple[str, slice, quantise.Layout]]:
    """The matrices that a step is stored as: each one's name, its rows, and its layout."""
    rows, cols = sum(step.sources.values()), math.prod(step.inputs)
    # A tokenizer's first tokens are its commonest, and they decide most answers.
    common = rows // _COMMON_SHARE // quantise.PANEL * quantise.PANEL
    if step.name == "decoder.output" and bits == 4 and common:
        yield step.name, slice(common), quantise.Layout(common, cols, 8)
        yield f"{step.name}_rest", slice(common, rows), quantise.Layout(rows - common, cols, 4)
    else:
        yield (
            step.name,
            _ALL,
            quantise.Layout(rows, cols, bits, step.quantisation is Quantisation.PER_ROW),
        )


def _bits(step: Linear, metadata: Metadata) -> int:
    weights = metadata["vknn.weights"]
    if weights == "f16" or step.quantisation is Quantisation.NONE:
        return 16
    # Fewer bits speed up only decoding, and that reads just one row of the embedding.
    read_each_token = step.name.startswith("decoder.") and step.name != "decoder.embedding"
    # With grouped-query attention, the key and value weights are few, and sensitive.
    grouped = metadata["decoder.heads"] != metadata["decoder.kv_heads"]
    sensitive = grouped and step.name.endswith(".qkv")
    return 4 if weights == "q4" and read_each_token and not sensitive else 8


def _head_to_draft(entries: Sequence[_Vector | _Matrix]) -> _Matrix | None:
    """The output matrix, if it is one q8 matrix without a bias."""
    named = {entry.name: entry for entry in entries}
    head = named.get("decoder.output") or named["decoder.embedding"]
    if "decoder.output_rest" in named or f"{head.name}.bias" in named:
        return None
    return head if isinstance(head, _Matrix) and head.layout.bits == 8 else None


def _draft_mean(head: _Matrix) -> _Matrix:
    return replace(head, name=draft.MEAN, layout=replace(head.layout, rows=1))


def _write_header(
    out: Path, metadata: Metadata, forms: quantise.Forms
) -> tuple[dict[str, int], int]:
    """Returns each tensor's offset in the file, and the size that the file will have."""
    import gguf

    sizes = {}
    with closing(gguf.GGUFWriter(out, "vknn")) as writer:
        writer.add_custom_alignment(_ALIGNMENT)
        for key, value in metadata.items():
            writer.add_key_value(key, value, gguf.GGUFValueType.get_type(value))
        for name, (shape, kind) in forms.items():
            sizes[name] = math.prod(shape) * np.dtype(kind).itemsize
            writer.add_tensor_info(name, shape, np.dtype(kind), sizes[name])
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()

    offsets, end = {}, gguf.GGUFWriter.ggml_pad(out.stat().st_size, _ALIGNMENT)
    for name, size in sizes.items():
        offsets[name] = end
        end += gguf.GGUFWriter.ggml_pad(size, _ALIGNMENT)
    return offsets, end


@dataclass(frozen=True)
class _Body:
    """Fills in the tensors of a file whose header is written, in any order."""

    file: BinaryIO
    offsets: dict[str, int]
    checkpoint: Checkpoint
    tensors: Tensors

    def write_all(self, entries: Sequence[_Vector | _Matrix], progress: Progress) -> None:
        done, total = 0, sum(entry.size for entry in entries)
        for entry in entries:
            if isinstance(entry, _Matrix):
                self._write_matrix(entry, None)
            else:
                self.store(entry.tensors(), [self.tensors.vector(entry.source)[entry.rows]])
            progress(done := done + entry.size, total)

    def write_calibrated(
        self,
        matrices: dict[str, _Matrix],
        inputs: Iterator[tuple[str, q4.Floats]],
        progress: Progress,
    ) -> None:
        waiting = dict(matrices)
        done, total = 0, sum(matrix.size for matrix in matrices.values())
        for name, values in inputs:
            if matrix := waiting.pop(name, None):
                if not np.isfinite(values).all():
                    raise self.checkpoint.refusal(f"the inputs of {name} are not finite")
                self._write_matrix(matrix, q4.spans_of(values))
                progress(done := done + matrix.size, total)
        if waiting:
            raise self.checkpoint.refusal(f"the runner does not use its matrix {min(waiting)}")

    def write_draft(self, head: _Matrix) -> None:
        """From the output matrix as it was stored, since that is what the runner computes with."""
        stored = {
            ending: np.memmap(self.file, kind, "r", self.offsets[f"{head.name}.{ending}"], shape)
            for ending, (shape, kind) in head.layout.arrays().items()
        }
        matrix: quantise.Arrays = {ending: np.asarray(array) for ending, array in stored.items()}
        mean = draft.mean_of(matrix, head.layout.cols)
        self.store(_draft_mean(head).tensors(), list(mean.values()))
        step = max(_DRAFT_WEIGHTS // head.layout.cols // quantise.PANEL, 1)
        for start in range(0, len(matrix["scales"]), step):
            panels = {ending: array[start : start + step] for ending, array in matrix.items()}
            arrays = draft.round_panels(panels, mean)
            self.store(draft.tensors(head.layout), list(arrays.values()), start)

    def _write_matrix(self, matrix: _Matrix, spans: list[q4.Span] | None) -> None:
        """A block of panels at a time, so that a large embedding is not in memory twice."""
        # Only a matrix with one source is ever cut into pieces.
        parts = [
            (source, rows[: len(values[matrix.rows])], values[matrix.rows])
            for source, rows, values in self.tensors.parts(matrix.source)
        ]
        step = _BLOCK_WEIGHTS // matrix.layout.cols // quantise.PANEL * quantise.PANEL
        for start in range(0, matrix.layout.rows, step):
            block = replace(matrix.layout, rows=min(step, matrix.layout.rows - start))
            arrays = block.allocate()
            for source, rows, values in parts:
                inside = slice(bisect_left(rows, start), bisect_left(rows, start + step))
                within_block = range(rows.start - start, rows.stop - start, rows.step)[inside]
                try:
                    block.fill(arrays, within_block, values[inside], spans)
                except ValueError as error:
                    raise self.checkpoint.refusal(f"{source} {error}") from error
            self.store(matrix.tensors(), list(arrays.values()), start // quantise.PANEL)

    def store(
        self, names: Iterable[str], arrays: Sequence[NDArray[Any]], first_panel: int = 0
    ) -> None:
        for name, array in zip(names, arrays, strict=True):
            self.file.seek(self.offsets[name] + first_panel * array[0].nbytes)
            self.file.write(np.ascontiguousarray(array).data)
        self.file.flush()  # the runner may be about to read it
