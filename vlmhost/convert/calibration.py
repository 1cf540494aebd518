"""Has the runner show what each matrix's inputs are like, so that q4 can round it with care.

The runner runs the very file that is being written. It stops before each matrix and sends that
matrix's inputs, and goes on once the matrix is in the file. So there is no temporary model, memory
holds one matrix at a time, and each layer is fitted to the rounded layers before it.

The samples, in calibration.txt, were written by a language model for this purpose. No test or
benchmark uses them.
"""

import subprocess
from collections.abc import Generator
from contextlib import suppress
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np

from vlmhost.base.errors import RunnerError, VlmhostError
from vlmhost.convert.q4 import Floats
from vlmhost.families import prompt_builder
from vlmhost.modelfile.info import Metadata, ModelInfo
from vlmhost.prompt.messages import Message

# Weights times tokens. Larger models get fewer samples, which bounds time and memory.
_WORK = 3e12
_MIN_TOKENS, _MAX_TOKENS = 1000, 7168
_MAX_SAMPLE = 1024  # the last sample may overshoot by this much, and the runner takes 8,192
_RANDOM_TOKENS, _RUN = 1536, 128


def linear_inputs(
    runner: Path, model: Path, samples: list[list[int]]
) -> Generator[tuple[str, Floats], None, None]:
    """Each of the decoder's matrices, by name, with its inputs: one row for each token.

    A matrix must be in `model` by the time that the next one is asked for.
    """
    command = [str(runner), str(model.absolute()), "--calibrate", "--precision", "normal"]
    pipe = subprocess.PIPE
    try:
        # In a session of its own, so that Ctrl-C reaches only us. It ends when its pipes close.
        child = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
        )
    except OSError as error:
        raise RunnerError(f"Cannot start {runner}: {error.strerror}.") from error
    assert child.stdin is not None
    assert child.stdout is not None
    assert child.stderr is not None

    cause = ""
    # Writing to a closed pipe raises EPIPE, or on Windows EINVAL.
    with suppress(OSError), child:
        try:
            request = "".join(" ".join(map(str, ids)) + "\n" for ids in samples) + "\n"
            while True:
                with suppress(OSError):  # its stderr says why
                    child.stdin.write(request.encode())
                    child.stdin.flush()
                match child.stdout.readline().decode().split():
                    case ["END"]:
                        return
                    case ["INPUTS", name, width, size]:
                        if len(data := child.stdout.read(int(size))) < int(size):
                            break
                        yield name, np.frombuffer(data, np.float32).reshape(-1, int(width))
                        request = "\n"
                    case _:
                        break
            cause = child.communicate()[1].decode(errors="replace").strip()
        finally:
            child.kill()
    raise RunnerError(
        f"The runner failed while calibrating q4: {cause or 'it was killed, perhaps for memory'}. "
        "Try again, or use --weights q8."
    )


def samples(metadata: Metadata) -> list[list[int]]:
    """Token ids: conversations in the model's own prompt format, then runs of random tokens."""
    config: dict[str, Any] = {key.removeprefix("decoder."): metadata[key] for key in metadata}
    builder = prompt_builder(ModelInfo.from_metadata(metadata, "the model"))
    weights = config["layers"] * config["width"] * (4 * config["width"] + 3 * config["mlp_width"])
    room = min(max(_WORK / weights, _MIN_TOKENS), _MAX_TOKENS)
    found = []
    text = (resources.files(__package__) / "calibration.txt").read_text("utf-8")
    for passage in text.split("\n\n"):
        question, _, answer = passage.partition("\n")
        try:
            ids = builder.encode(
                [
                    Message.of("user", question),
                    Message.of("assistant", answer),
                    Message.of("user", "Why?"),
                ]
            )
        except VlmhostError:  # there is no chat template
            ids = builder.encode_raw(passage)
        found.append(ids[: min(config["max_context"], _MAX_SAMPLE)])
        if (room := room - len(found[-1])) <= 0:
            return found
    # So little text leaves many channels unused. Random tokens, the common ones more often, reach
    # those.
    shape = int(min(room, _RANDOM_TOKENS)) // _RUN, min(_RUN, config["max_context"])
    known = min(config["vocabulary"], builder.tokenizer.get_vocab_size())
    return [
        *found,
        *(known ** np.random.default_rng(0).uniform(0.5, 1, shape)).astype(int).tolist(),
    ]
