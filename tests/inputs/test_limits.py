"""Input that would take gigabytes or minutes. Tests cap memory and CPU time, or count work."""

import io
import json
import sys

import pytest
from PIL import Image

from tests.support.oversized import chain, png_header
from tests.support.running import vlmhost
from vlmhost import ContextError, InputError, SchemaError, Session
from vlmhost.constraints import schema_validator
from vlmhost.constraints.schema import Schema
from vlmhost.inputs.pictures import Picture
from vlmhost.library.session import Turn
from vlmhost.preprocess import count_tokens
from vlmhost.prompt import templates
from vlmhost.prompt.context import ContextWindow
from vlmhost.prompt.messages import Message

CAPS = ["prlimit", "--data=1500000000", "--cpu=30"]
CAPPED = {"prefix": CAPS, "env": {"OPENBLAS_NUM_THREADS": 1}}


def nested(depth, wrap):
    schema = {"type": "boolean"}
    for _ in range(depth):
        schema = wrap(schema)
    return schema


def test_a_chain_of_2000_references_gives_status_2(ask, tmp_path):
    (tmp_path / "chain.json").write_text(json.dumps(chain(2000, dict)))
    ask("Hi", "--schema", tmp_path / "chain.json", **CAPPED).refused(2, "limit of 128 levels")


def test_schemas_that_explode_are_refused():
    backwards = chain(300, lambda to: {"items": to})  # each is met after the one that it leads to
    backwards["anyOf"] = [{"$ref": f"#/$defs/{n}"} for n in range(300, 0, -1)]
    del backwards["$ref"]
    options = [{"anyOf": [{"required": [f"a{n}"]}, {"required": [f"b{n}"]}]} for n in range(40)]
    cases = [
        (backwards, "128 levels"),
        (nested(200, lambda inner: {"items": inner}), "128 levels"),
        ({"const": nested(400, lambda inner: [inner])}, "128 levels"),
        (nested(100, lambda inner: {"properties": {"a": inner}}), "127 levels of JSON"),
        ("[" * 100_000, "too many levels"),
        (chain(40, lambda to: {"allOf": [to, to]}), "100,000 parts"),
        (chain(40, lambda to: {"properties": {"a": to, "b": to}}), "100,000 parts"),
        ({"anyOf": [{"type": "null"}, {"not": {"$ref": "#"}}]}, "leads back to itself"),
        ({"type": "object", "allOf": options}, "too large"),
        ({"type": "string", "pattern": "((a{1000}){1000}){1000}"}, "patterns are over the limit"),
    ]
    program = (
        "import sys, vlmhost.constraints.schema as schema\n"
        "for line in sys.stdin:\n"
        "    try: print(schema.Schema.from_json(line))\n"
        "    except schema.InputError as error: print(error)"
    )
    lines = "\n".join(case if isinstance(case, str) else json.dumps(case) for case, _ in cases)
    done = vlmhost(program, program=[sys.executable, "-c"], stdin=lines, **CAPPED).ok()
    for message, (_, phrase) in zip(done.stdout.splitlines(), cases, strict=True):
        assert phrase in message


def test_the_deepest_schemas_that_are_allowed_work(session):
    assert session.ask("?", schema=chain(126, dict)).parsed in (True, False)
    deep = nested(
        120, lambda inner: {"type": "array", "items": inner, "minItems": 1, "maxItems": 1}
    )
    answer = session.ask("?", schema=deep, max_tokens=5000)
    assert (answer.schema_error, answer.text.count("[")) == (None, 120)


def test_validation_gives_up_instead_of_hanging(monkeypatch):
    monkeypatch.setattr(schema_validator, "_CPU_SECONDS", 0.2)
    slow, text = "^(a|aa|a{3})+$", "a" * 80 + "!"
    twice = {"type": "array", "allOf": [{"not": {"not": {"items": {"$ref": "#"}}}}] * 2}
    for schema, answer in (
        ({"type": "string", "pattern": slow}, text),
        (
            {"type": "object", "additionalProperties": {}, "patternProperties": {slow: {}}},
            {text: 1},
        ),
        (twice, json.loads("[" * 40 + "]" * 40)),
    ):
        with pytest.raises(SchemaError, match="take too long"):
            Schema(schema).parse(json.dumps(answer), "stop")


def test_a_reference_opens_no_file(tmp_path):
    (file := tmp_path / "real.json").write_text('{"type": "string"}')
    for schema in (
        {"$ref": file.as_uri()},
        {"$id": (tmp_path / "own.json").as_uri(), "type": "null", "not": {"$ref": "real.json"}},
    ):
        with pytest.raises(InputError, match="cannot lead outside"):
            Schema(schema)


def test_pictures_are_refused_from_their_headers(ask, chat, session, tmp_path):
    (thin := tmp_path / "thin.png").write_bytes(png_header(200_000_000, 1))
    (large := tmp_path / "large.png").write_bytes(png_header(15_000, 15_000))
    with large.open("ab") as file:
        file.truncate(400_000_000)  # sparse; reading four of these would pass the cap
    many = ["--split", "--context=1000"]
    ask("-i", thin, **CAPPED).refused(2, "thin.png", "100,000 pixels a side")
    ask(*many, *["-i", large] * 200, **CAPPED).refused(2, "fewer pictures", "--split")
    script = f"/img {thin}\n/img {f'{large} ' * 200}"
    chat(*many, stdin=script, **CAPPED).refused(1, "pixels a side", "fewer pictures")

    with pytest.raises(ContextError, match="fewer pictures"):
        session.ask("?", [png_header(9000, 9000)] * 2100)
    for source in (io.BytesIO(thin.read_bytes()), Image.new("1", (100_001, 1))):
        with pytest.raises(InputError, match="pixels a side"):
            session.ask("?", [source])


@pytest.mark.parametrize("split", [False, True])
def test_tiles_are_counted_rightly_from_a_size(session, split):
    for size in ((1, 1), (640, 480), (90, 2000), (333, 100), (100_000, 1)):
        picture = Picture.from_image(Image.new("L", size))
        tiles = session.model.pictures.attach(picture, split=split, text_layer=False).tiling.tiles
        counted = count_tokens(size, tiles[0].settings, split=split)
        assert counted == len(tiles) * session.model.info.tile_rows


def test_a_long_chat_costs_the_template_no_more_than_a_full_context(model, monkeypatch):
    with Session(model, local=True, context=1000) as session:
        encode, sizes, work = session.model.prompts.encode, [], []
        monkeypatch.setattr(
            session.model.prompts,
            "encode",
            lambda messages, think: sizes.append(len(messages)) or encode(messages, think),
        )
        for turns in (250, 500, 1000):
            sizes.clear()
            session.turns = [Turn("Why?", (), "Because.")] * turns
            assert 750 < session.ask("What?", max_tokens=1).prompt_tokens <= 875
            work.append(list(sizes))
    assert work[0] == work[1] == work[2]
    assert sum(work[0]) < 500


def test_the_fewest_turns_are_dropped(session):
    builder = session.model.prompts
    window = ContextWindow(session.model.info, builder, 800)
    for turns in range(40):
        messages = [Message.of("system", "Hi")]
        for n in range(2 * turns + 1):
            messages.append(Message.of(("user", "assistant")[n % 2], "x" * (n % 7)))
        ids = [builder.encode([messages[0], *messages[1 + 2 * n :]]) for n in range(turns + 1)]
        dropped = next(n for n, each in enumerate(ids) if len(each) <= (690 if n else 790))
        prompt, count = window.fit(messages, 10)
        assert (prompt.ids, count) == (ids[dropped], dropped)


def test_a_template_that_would_take_hours_is_stopped(monkeypatch):
    monkeypatch.setattr(templates, "_CPU_SECONDS", 0.1)
    source = "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}"
    with pytest.raises(InputError, match="takes over"):
        templates.Template(source, "The template", InputError).render()
