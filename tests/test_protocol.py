"""The further commands, from both sides."""

import random
import re
from pathlib import Path

import pytest

from tests.support.running import Finished, start
from vlmhost import RunnerError, protocol
from vlmhost.adb import shell
from vlmhost.base.settings import Generation
from vlmhost.protocol import Alive, Encoded, End, Need, Payload, Refusal, ReplyParser, Token
from vlmhost.runner.process import Output

FILLER = b"\x20"  # as a mask, it allows the tokens 5, 13, 21 and so on
TRANSCRIPTS = sorted(Path(__file__).with_name("transcripts").glob("*.txt"))


def side(transcript, mark):
    return [line[2:] for line in transcript.read_text().splitlines() if line.startswith(mark)]


def without_lane(line):
    return re.sub(r"^@\d ", "", line)


def on_the_wire(line):
    announces = without_lane(line).startswith(("tile ", "mask ", "LOGITS ", "ROWS "))
    return f"{line}\n".encode() + FILLER * (int(line.split()[-1]) if announces else 0)


@pytest.mark.parametrize("transcript", TRANSCRIPTS, ids=lambda path: path.stem)
def test_the_runner_follows_the_transcript(runner, model, transcript):
    process = start(model, "--context", 64, program=[runner])
    for line in transcript.read_text().splitlines():
        if line.startswith(">"):
            process.stdin.write(on_the_wire(line[2:]))
            process.stdin.flush()
        elif line.startswith("<"):
            while (reply := process.stdout.readline().decode()).startswith("ALIVE "):
                pass
            assert re.fullmatch(re.escape(line[2:]).replace(r"\*", r"[\w.-]+") + "\n", reply)
            process.stdout.read(len(on_the_wire(reply.strip())) - len(reply))
    assert Finished(process).ok().stdout == ""


def as_the_host_sends(name, words):
    if name in ("hello", "cancel"):
        return getattr(protocol, name.upper())
    if name == "rows":
        return protocol.rows(*words)
    if name in ("tile", "mask"):
        return getattr(protocol, name)(*words[:-1], FILLER * int(words[-1]))
    fields = dict(word.split("=") for word in words)
    prompt = fields.pop("ids").split(","), fields.pop("tiles").split()
    if name == "logits":
        return protocol.logits(*prompt)
    if name == "score":
        return protocol.score(*prompt, [ids.split(",") for ids in fields["answers"].split(";")])
    flags = {flag: bool(fields.pop(flag, "")) for flag in ("masked", "endless")}
    if fields.pop("drafts", ""):
        pieces = fields.pop("prediction").split(";")
        flags |= {"drafts": True, "prediction": [ids.split(",") for ids in pieces]}
    generation = Generation(**{k: float(v) if "." in v else int(v) for k, v in fields.items()})
    return protocol.turn(*prompt, generation, **flags)


@pytest.mark.parametrize("transcript", TRANSCRIPTS, ids=lambda path: path.stem)
def test_the_host_follows_the_transcript(transcript):
    for line in side(transcript, ">"):
        name, *words = without_lane(line).split()
        lane = int(line[1]) if line.startswith("@") else 0
        assert protocol.on_lane(lane, as_the_host_sends(name, words)) == on_the_wire(line)

    kinds = {
        "HELLO": protocol.Hello,
        "NEED": Need,
        "DRAFT": protocol.Draft,
        "OK": Encoded,
        "END": End,
        "ERR": Refusal,
        "LOGITS": Payload,
        "ROWS": Payload,
        "SCORES": protocol.Scores,
    }
    lines = side(transcript, "<")
    replies = ReplyParser().feed(b"".join(on_the_wire(line.replace("*", "5")) for line in lines))
    for line, reply in zip(lines, replies, strict=True):
        is_on_lane = line.startswith("@")
        assert not is_on_lane or reply.lane == int(line[1])
        kind = kinds.get(without_lane(line).split()[0], Token)
        assert type(reply.reply if is_on_lane else reply) is kind


def in_pieces(rng, data):
    while data:
        size = rng.choice([0, 1, 2, 7, 100])
        yield data[:size]
        data = data[size:]


def test_replies_are_the_same_however_they_are_cut():
    samples = {
        b"378\n": Token(378),
        b"@7 378\n": protocol.OnLane(7, Token(378)),
        b"@1 ROWS 2\n\n@": protocol.OnLane(1, Payload("ROWS", b"\n@")),
        b"NEED a b\n": Need(("a", "b")),
        b"ALIVE work=9 later=x\n": Alive(9),
        b"FALLBACK backend=qnn it hung\n": protocol.Fallback("qnn", "it hung"),
        b"OK vision_ms=1.5\n": Encoded(1.5),
        b"ERR request no good\n": Refusal("request", "no good"),
        b"LOGITS 8\nEND\n\n\xff\0\n": Payload("LOGITS", b"END\n\n\xff\0\n"),
        b"END reason=stop cached=1 prefill_ms=2 decode_ms=3 decode_steps=4\n": End(
            "stop", 1, 2, 3, 4
        ),
    }
    rng = random.Random(0)
    for _ in range(300):
        chosen, parser = rng.choices(list(samples), k=12), ReplyParser()
        replies = [
            reply for piece in in_pieces(rng, b"".join(chosen)) for reply in parser.feed(piece)
        ]
        assert replies == [samples[data] for data in chosen]


@pytest.mark.parametrize(
    "data",
    [
        b"\n",
        b"-1\n",
        b"@8 1\n",
        "٣\n".encode(),
        b"END\n",
        b"OK vision_ms=nan\n",
        b"ALIVE work\n",
        b"NEED\n",
        b"LOGITS -4\n",
        b"LOGITS 999999999\n",
        b"x" * 2**21,
    ],
    ids=lambda data: repr(data[:20]),
)
def test_nonsense_is_a_runner_error(data):
    with pytest.raises(RunnerError, match="not in the protocol"):
        list(ReplyParser().feed(data))


def test_adb_frames_are_the_same_however_they_are_cut():
    data = b"\1\3\0\0\0out" + b"\2\3\0\0\0err" + b"\5\1\0\0\0?" + b"\1\1\0\0\0\n" + b"\3\1\0\0\0\7"
    rng = random.Random(0)
    for _ in range(100):
        buffer, outputs = bytearray(), []
        for piece in in_pieces(rng, data):
            buffer += piece
            outputs.append(shell.take_output(buffer))
        joined = Output(
            b"".join(o.stdout for o in outputs),
            b"".join(o.stderr for o in outputs),
            outputs[-1].status,
        )
        assert joined == Output(b"out\n", b"err", 7)
