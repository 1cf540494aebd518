"""The runner's own text and picture code, behind tests/standalone/probe.cpp, and its inputs."""

import functools
import hashlib
import io
import subprocess
from contextlib import closing, contextmanager

import gguf

from tests.support import native
from tests.support.running import ROOT
from vlmhost.base.progress import Reporter
from vlmhost.build import plan, sources
from vlmhost.convert.standalone import export
from vlmhost.models import store

_PROBE = ROOT / "tests/standalone/probe.cpp"
_REPLACED = ("general.", "tokenizer.", "text.", "template.", "image.", "standalone.")
_FRAGMENTS = [
    *("'s", "'T", "'re", "'LL", "'\u017f", "'", "''ve", "\u2019s", "It's", "the", " the", "Hello"),
    *(" ", "  ", "   ", "\n", "\n\n", "\r\n", " \n ", "\t", "\v", "\x1c", "\x85", "\u00a0"),
    *("\u2003", "\u2028", "\u3000", "\u200b", "\u180e", "\ufeff", "\u2581", "\0", "\x04", "\x7f"),
    *("1", "42", "1234567", "3.14", "\u00bd", "\u2167", "\u0663\u0664", "\u4e09", "\U0001d7d9"),
    *("!", "?!", "...", " - ", '"', "\\", "{{ 7*7 }}", "<", ">", "\u0338", "$5,000", "!\n\n"),
    *("e\u0301", "\u00e9", "a\u0323\u0302", "a\u0302\u0323", "\u212b", "\u0958", "\u1100\u1161"),
    *("\u11a8", "\uac00", "\u0b47\u0b3e", "\u0344", "\u0f73", "\u1e9b\u0323", "\u0301", "\u1dfa"),
    *("👩\u200d👩\u200d👧", "🇳🇿", "❤\ufe0f", "👍🏽", "\U000e0101", "\U000f0000", "\U0010ffff"),
    *("这张图片", "の中の猫", "안녕하세요", "مرحبا", "नमस्ते", "สวัสดี", "Привет", "ΟΔΟΣ", "שָׁלוֹם"),
    *("<|im_end|>", "<image>", "<end_of_utterance>", "</s>", "<s>", "<think>", "<tool_call>"),
    *("<tool_call", "<|image_pad|>", "<row_1_col_1>", "<doctag>", "<0x41>", "[INST]"),
]


def random_text(chance, most=12):
    """Many scripts, emoji, odd spaces, digits, typed markers, and now and then any character."""

    def any_character():
        code = chance.randrange(chance.choice([0x250, 0x3400, 0x20000, 0x110000]))
        return "?" if 0xD800 <= code < 0xE000 else chr(code)

    parts = range(chance.randint(1, most))
    return "".join(
        chance.choice(_FRAGMENTS) if chance.random() < 0.85 else any_character() for _ in parts
    )


def as_ppm(image):
    image.save(file := io.BytesIO(), "PPM")
    return file.getvalue()


def write_tables(info, path, most_rows=None):
    """A model file without weights, which is all that the probe needs."""
    tables = export.tables_of(info)
    assert "standalone.refusal" not in tables.keys, tables.keys
    with closing(gguf.GGUFWriter(path, "vknn")) as writer:
        for key, value in info.metadata.items():
            if not key.startswith(_REPLACED):
                writer.add_key_value(key, value, gguf.GGUFValueType.get_type(value))
        for key, value in tables.keys.items():
            writer.add_key_value(key, value, gguf.GGUFValueType.get_type(value))
        for name, tensor in tables.tensors.items():
            writer.add_tensor(name, tensor[:most_rows])
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
    return path


def real_model(name):
    """A cached file from before the tables is converted again."""
    found = store.find(name, None, Reporter())
    if "standalone.version" not in store.ModelFile(found.file()).info.metadata:
        found.path.unlink()
    return store.find(name, None, Reporter()).file()


@functools.cache
def host_build():
    return plan.build_exactly("host", Reporter())


@functools.cache
def _program():
    """From the objects of the runner that users get."""
    build = host_build()
    name = f"probe-{hashlib.sha256(_PROBE.read_bytes()).hexdigest()[:8]}"
    program, chain = build.path.with_name(name + build.toolchain.program_suffix), build.toolchain
    objects = [each for each in build.path.parent.glob("objects/*") if each.name != "main.cpp.o"]
    with native.locked(program):
        if not program.exists():
            flags = ["-std=c++17", *native.WARNINGS, f"-I{sources.FOLDER}", _PROBE, *objects]
            native.run(
                [*chain.compiler, *flags, *chain.link_flags, "-o", program], **chain.environment()
            )
    return program


def _word(value):
    value = value.encode() if isinstance(value, str) else value
    return f"x{value.hex()}" if isinstance(value, bytes) else str(int(value))


@contextmanager
def probing(model):
    """Gives a function from a command and its arguments to the numbers and bytes of its reply."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([_program(), model], **pipes) as process:

        def probe(command, *arguments):
            print(command, *map(_word, arguments), file=process.stdin, flush=True)
            line = process.stdout.readline()
            assert line, "the probe has ended"
            return [
                bytes.fromhex(each[1:]) if each[0] == "x" else int(each) for each in line.split()
            ]

        yield probe
