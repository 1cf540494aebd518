"""Files and streams become the same text, however an editor saved them."""

import io
import os
import threading

import pytest

from vlmhost import InputError
from vlmhost.inputs.text import MAX_BYTES, read_file, read_lines

TEXT = "à café, “5 €” at 3 °C\n\n™°Cé\n"


def lines_of(data):
    return list(read_lines(io.BufferedReader(io.BytesIO(data))))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_what_excel_and_notepad_save(tmp_path, encoding, ending):
    (path := tmp_path / "a").write_bytes(data := TEXT.replace("\n", ending).encode(encoding))
    legacy = []
    assert read_file(path, 999, on_legacy=lambda: legacy.append(1)) == TEXT
    assert bool(legacy) == (encoding == "cp1252")
    if not legacy:
        assert lines_of(data) == TEXT.splitlines()


@pytest.mark.parametrize("data", [TEXT.encode("cp1252"), TEXT.encode("utf-16")[:-1]])
def test_a_file_that_is_not_unicode_is_refused(tmp_path, data):
    (path := tmp_path / "a").write_bytes(data)
    with pytest.raises(InputError, match="not UTF-8"):
        read_file(path, 999)


def test_a_bad_or_overlong_line_costs_only_itself():
    lines = lines_of(b"caf\xe9\n" + b"x" * 3 * MAX_BYTES + b"\r\n" + b"y" * MAX_BYTES + b"\nlast")
    assert lines == ["caf\udce9", "x" * (MAX_BYTES + 1), "y" * MAX_BYTES, "last"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_line_arrives_while_its_pipe_is_still_open(encoding):
    reader, writer = os.pipe()
    with os.fdopen(reader, "rb") as source, os.fdopen(writer, "wb", buffering=0) as sink:
        sink.write("é\r\n".encode(encoding))
        (watchdog := threading.Timer(60, sink.close)).start()
        lines = read_lines(source)
        assert (next(lines), sink.closed) == ("é", False)
        watchdog.cancel()
        lines.close()
        assert not source.closed
