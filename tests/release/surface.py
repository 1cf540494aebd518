"""Describes what the user docs let a program rely on, in the vlmhost that is on the import path.

To pin a release, run this with that release on PYTHONPATH and save what it prints:

    python -m tests.release.surface > tests/release/COMMIT.json
"""

import hashlib
import importlib
import inspect
import json
import re
import shlex
import shutil
import struct
import tempfile
import urllib.error
import urllib.request
from itertools import takewhile
from pathlib import Path

import click

from tests.support.running import OFFLINE, ROOT, Finished, start, vlmhost

STORED = ROOT / "tests/stored"
MODEL, PICTURE = STORED / "model-v1.gguf", STORED / "dot.png"
LOCAL = ["--local", "--backend=cpu", "--precision=high", "-m", MODEL]

# What docs/python.md, locate.md, video.md and documents.md list. All else is internal.
DOCUMENTED = {
    "Session": "ask screen locate tap undo clear start close __enter__ __exit__",
    "Answer": "text token_ids finish_reason prompt_tokens cached_tokens timings probabilities "
    "flags thinking thinking_tokens logprobs logprobs_so_far parsed schema_error to_dict cancel "
    "wait __iter__ __str__",
    "Location": "centre draw to_dict",
    "TokenLogprob": "text",
    "Video": "",
}


def python_names():
    package = importlib.import_module("vlmhost")
    names = {name: _describe(getattr(package, name)) for name in package.__all__}
    for name, members in DOCUMENTED.items():
        names[name]["members"] = {key: names[name]["members"][key] for key in members.split()}
    del names["Answer"]["parameters"]  # a Session makes it
    for name in ("reporter", "place"):
        names["Session"]["parameters"].pop(name, None)
    return names


def _describe(value):
    if inspect.isclass(value) and issubclass(value, Exception):
        bases = {base.__name__: True for base in value.__mro__}
        return {"bases": bases, "exit_status": value.exit_status}
    if inspect.isclass(value):
        own = {key for base in value.__mro__[:-1] for key in vars(base)}
        special = ("__enter__", "__exit__", "__iter__", "__str__")
        public = sorted(key for key in own if key[0] != "_" or key in special)
        members = {key: _describe(getattr(value, key)) for key in public}
        return {"parameters": _parameters(value), "members": members}
    is_function = inspect.isfunction(value) or inspect.ismethod(value)
    return {"parameters": _parameters(value)} if is_function else {}


def _parameters(function):
    described = {}
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            described[parameter.name] = facts = {"required": parameter.default is parameter.empty}
            if parameter.kind != parameter.KEYWORD_ONLY:
                facts["position"] = position
            if not facts["required"]:
                facts["default"] = repr(parameter.default)
    return described


def commands():
    from vlmhost.cli import cli

    def describe(context):
        command, parameters = context.command, {}
        arguments = [each for each in command.params if isinstance(each, click.Argument)]
        for parameter in command.params:
            info = parameter.to_info_dict()
            facts = {key: info.get(key) for key in ("required", "multiple", "nargs", "envvar")}
            facts["multiple"] |= facts.pop("nargs") == -1
            facts["takes_value"] = not info.get("is_flag")
            facts["default"] = info["default"] or None
            facts["choices"] = dict.fromkeys(info["type"].get("choices", ()), True)
            if parameter in arguments:
                parameters[f"argument {arguments.index(parameter)}"] = facts
            else:
                parameters.update(dict.fromkeys(parameter.opts, facts))
        yield context.command_path, {"parameters": parameters}
        if isinstance(command, click.Group):
            for name in command.list_commands(context):
                yield from describe(
                    click.Context(command.get_command(context, name), context, name)
                )

    return dict(describe(click.Context(cli, info_name="vlmhost")))


def chat_commands():
    shown = vlmhost("chat", *LOCAL, stdin="/help\n/set\n").ok().stderr
    return dict.fromkeys(re.findall(r"^(/?[a-z-]+) ", shown, re.MULTILINE), True)


def _fields(value):
    """A JSON value's keys and types. A list is described by its first item."""
    if isinstance(value, dict):
        return {key: _fields(each) for key, each in value.items()}
    if isinstance(value, list):
        return {"[]": _fields(value[0])} if value else {}
    return "number" if type(value) in (int, float) else type(value).__name__


def json_fields():
    def printed(*arguments, **options):
        return _fields(vlmhost(*arguments, **options).records[0])

    with tempfile.TemporaryDirectory() as folder:
        results, chat = Path(folder, "out.jsonl"), Path(folder, "chat.json")
        shutil.copy(PICTURE, folder)
        Path(folder, "empty.png").touch()
        vlmhost("batch", *LOCAL, "-n", 2, folder, "--out", results)
        answered, failed = map(json.loads, results.read_text().splitlines())
        script = f"/img {PICTURE}\nWhat?\n/img {PICTURE}\n/save {chat}\n"
        bench = ["--runs=1", "--warmup=0", "--profile", "--json"]
        (measured,) = vlmhost("bench", *LOCAL, *bench).records  # f78cc7c's lacks `results`
        return {
            "ask": printed("ask", *LOCAL, "--json", "-n", 2, "-i", PICTURE),
            "ask --choices": printed("ask", *LOCAL, "--json", "--choices=a,b", "Which?"),
            "ask --logprobs": printed("ask", *LOCAL, "--json", "-n", 2, "--logprobs=1", "Hi"),
            "chat": printed("chat", *LOCAL, "--json", "-n", 2, stdin=script),
            "saved chat": _fields(json.loads(chat.read_text())),
            "batch answer": _fields(answered),
            "batch error": _fields(failed),
            "batch settings": _fields(json.loads(Path(f"{results}.settings").read_text())),
            "bench": _fields(measured | measured.get("results", [{}])[0]),
            "models": printed("models", "--json", env={"VLMHOST_CACHE": folder}),
            "models inspect": printed("models", "inspect", MODEL, "--json"),
        }


def device_json_fields(rig):
    rig.add(android="arm64-v8a")
    printed = {name: rig.vlmhost(name, "--json").records[0] for name in ("devices", "doctor")}
    return _fields(printed)


def verify_json_fields(checkpoint):
    exact = ["--weights=f16", "--precision=high"]
    done = vlmhost("verify", "--local", "-m", checkpoint, *exact, "-n", 2, "--json")
    assert done.records, done.stderr
    return _fields(done.records[0])


def exit_statuses():
    schema = ROOT / "tests/release/schemas/long-string.json"
    cases = {
        "a cut answer": ["ask", *LOCAL, "-n", 1, "Hi"],
        "the expected choice": ["ask", *LOCAL, "--choices=a,b", "--expect=a", "Which?"],
        "another choice": ["ask", *LOCAL, "--choices=a,b", "--expect=b", "Which?"],
        "a cut schema": ["ask", *LOCAL, "--schema", schema, "-n", 2, "What?"],
        "an unknown flag": ["ask", "--frob"],
        "a bad value": ["ask", *LOCAL, "--top-p=2", "Hi"],
        "a missing picture": ["ask", *LOCAL, "-i", "missing.png"],
        "a full context": ["ask", *LOCAL, "--context=4", "Hello there"],
        "no model file": ["ask", "--local", "-m", PICTURE, "Hi"],
        "no runner": ["ask", *LOCAL, "--runner", PICTURE, "Hi"],
    }
    return {name: vlmhost(*arguments).status for name, arguments in cases.items()} | {
        "a bad chat line": vlmhost("chat", *LOCAL, stdin="/frob\n").status,
        "no such device": vlmhost("ask", "-m", MODEL, "-s", "x", "Hi", prefix=OFFLINE).status,
    }


def routes():
    question = {"messages": [{"role": "user", "content": "Hi"}], "max_tokens": 2}
    streamed = question | {"stream": True, "stream_options": {"include_usage": True}}
    requests = {
        "health": ("/health", None),
        "models": ("/v1/models", None),
        "a model": ("/v1/models/v1", None),
        "another model": ("/v1/models/other", None),
        "an unknown route": ("/nowhere", None),
        "a completion": ("/v1/chat/completions", question),
        "a stream": ("/v1/chat/completions", streamed),
        "a response": ("/v1/responses", {"input": "Hi", "max_output_tokens": 2}),
        "a text completion": ("/v1/completions", {"prompt": "Hi", "max_tokens": 2}),
        "no messages": ("/v1/chat/completions", {"messages": []}),
    }
    with start("serve", *LOCAL, "--port=0", "-q") as server:
        try:
            base = server.stdout.readline().decode().strip().removesuffix("/v1")
            return {name: _reply(base + path, body) for name, (path, body) in requests.items()}
        finally:
            server.kill()


def _reply(url, body):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        response = opener.open(url, body and json.dumps(body).encode())
    except urllib.error.HTTPError as refusal:
        response = refusal
    with response:
        text = response.read().decode()
    documents = re.findall(r"^data: (\{.*)", text, re.MULTILINE) or [text]
    return {
        "status": response.status,
        "type": response.headers.get_content_type(),
        "fields": {str(at): _fields(json.loads(each)) for at, each in enumerate(documents)},
    }


def wire_protocols():
    """What the runner replies, word for word but for its build and its timings."""
    runner = vlmhost("build").ok().stdout.splitlines()[-1]
    tile = struct.pack("<432f", *(n % 17 / 8 - 1 for n in range(432)))
    prompt = b"tiles=a1 ids=256,258,258,258,258,70"

    def replies(commands, *flags):
        process = start(MODEL, "--backend=cpu", "--precision=high", *flags, program=[runner])
        lines = Finished(process, b"".join(commands)).ok().stdout.splitlines()
        said = (line for line in lines if not line.startswith("ALIVE "))
        return {str(at): _words(line) for at, line in enumerate(said)}

    with tempfile.NamedTemporaryFile() as pixels:
        Path(pixels.name).write_bytes(tile)
        base = [f"i {pixels.name}\n".encode(), b"256 258 258 258 258 70\n257 71\n999\ni /none\n"]
        sampling = ["--temp", 0.8, "--top-k", 20, "--top-p", 0.9, "--seed", 7]
        base_replies = replies(base, "--max-tokens", 4, "--eos", 257, "--image-token", 258)
        sampled_replies = replies(base, "--max-tokens", 4, *sampling)
    after_hello = [
        b"hello 1\n",
        b"turn max_tokens=3 %s\n" % prompt,
        b"tile a1 %d\n%s" % (len(tile), tile),
        b"turn max_tokens=3 %s\n" % prompt,
        b"turn max_tokens=3 temp=0.8 top_k=20 top_p=0.9 seed=7 endless=1 %s\n" % prompt,
        b"turn max_tokens=1 masked=1 %s\nmask 1\n\x20" % prompt,
        b"score answers=71,257;72 %s\n" % prompt,
        b"logits tiles= ids=999\n",
        b"rows b2\n",
    ]
    usage = vlmhost("--help", program=[runner]).ok().stdout
    return {
        "flags": dict.fromkeys(re.findall(r"--[a-z-]+", usage), True),
        "base": base_replies,
        "base, sampled": sampled_replies,
        "hello 1": replies(after_hello, "--context=64"),
    }


def _words(line):
    name, *rest = line.split()
    fields = dict(word.split("=") for word in rest if "=" in word)
    varying = {key: "any" for key in fields if key.endswith("_ms") or key in ("build", "values")}
    return {"name": name, "kind": rest[0] if rest and not fields else None} | fields | varying


def documented_commands(docs):
    """The arguments of each vlmhost command in the shell examples of these pages."""
    for page in docs:
        for block in re.findall(r"^```sh\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE):
            for line in re.findall(
                r"(?:^|[ (])vlmhost (.*)", block.replace("\\\n", " "), re.MULTILINE
            ):
                words = shlex.shlex(line, posix=True, punctuation_chars=True)
                words.whitespace_split = True
                yield list(takewhile(lambda word: word[:1] not in [*"|&;<>)"], words))


def stored_files():
    return {file.name: hashlib.sha256(file.read_bytes()).hexdigest() for file in STORED.iterdir()}


PARTS = (
    python_names,
    commands,
    chat_commands,
    json_fields,
    exit_statuses,
    routes,
    wire_protocols,
    stored_files,
)


def _record():
    from tests.support.checkpoints import make_checkpoint
    from tests.support.rig import Rig

    surface = {part.__name__: part() for part in PARTS}
    with tempfile.TemporaryDirectory() as folder:
        surface["verify_json_fields"] = verify_json_fields(make_checkpoint(Path(folder)))
    from vlmhost.build.sources import FOLDER

    root = FOLDER.resolve().parents[1]
    examples = documented_commands([root / "README.md", *sorted(root.glob("docs/*.md"))])
    surface["examples"] = {shlex.join(each): True for each in examples}
    rig = Rig()
    try:
        surface["device_json_fields"] = device_json_fields(rig)
    finally:
        rig.close()
    parts = (
        f'"{name}": {{\n'
        + ",\n".join(f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in part.items())
        + "\n}"
        for name, part in surface.items()
    )
    print("{\n" + ",\n".join(parts) + "\n}")


if __name__ == "__main__":
    _record()
