"""`vlmhost read --no-text-layer`, with a model that writes letters without end."""

import json
import os
from pathlib import Path

import pytest
from PIL import Image
from tokenizers import Tokenizer

import vlmhost
from tests.support.checkpoints import make_doctags_checkpoint
from tests.support.documents import COLOURS, make_pdf, order_list
from tests.support.families import InProcess
from tests.support.running import peak_memory
from vlmhost.base.progress import Reporter
from vlmhost.jobs.read import journal, reader
from vlmhost.jobs.read.transcribe import transcribe
from vlmhost.library.completion import Generating
from vlmhost.models import store
from vlmhost.protocol import End, Token

OWN_READING = {"local": True, "text_layer": False}


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def read(doctags_model):
    return lambda *arguments, **options: InProcess(
        "read", "--local", "-m", doctags_model, "-n20", "--no-text-layer", *arguments, **options
    )


@pytest.fixture
def remembered(tmp_path, monkeypatch):
    monkeypatch.setattr(journal, "_folder", lambda: tmp_path / "reading")
    return lambda: list(tmp_path.glob("reading/*"))


def test_a_cut_page_is_reported_in_the_text_and_by_the_status(read):
    done = read(make_pdf("a.pdf"), "--pages=3,1")
    assert done.status == 1
    paragraphs = done.stdout.split("\n\n")
    assert [len(each) for each in paragraphs[::2]] == [20, 20]
    assert [each[:26] for each in paragraphs[1::2]] == [
        f"[Page {number} was not read whole" for number in (3, 1)
    ]
    assert "[Reading page 1, 2 of 2]" in done.stderr
    assert "--max-tokens" in done.stderr


def test_a_loop_is_stopped_and_reported(tmp_path, convert):
    model = convert(make_doctags_checkpoint(tmp_path, speaks="a"))
    read = vlmhost.read_document(make_pdf("a.pdf"), pages=1, model=model, **OWN_READING)
    assert not read.is_complete
    assert read.pages[0].flags == ("loop",)


def test_a_table_that_is_closed_too_early_is_read_after_all(doctags_model, monkeypatch):
    """Only real weights make this fault, and only now and then, so the answers are scripted."""
    tokenizer = Tokenizer.from_str(
        store.find_any(str(doctags_model), Reporter()).info.text.tokenizer
    )
    start = "<doctag><otsl><loc_1><loc_2><loc_3><loc_4>"
    script = {"Assistant:": f"{start}</otsl>lost", f"{start}<ched>": "Cell<nl></otsl>"}

    def run(self, lane, cancelled, upcoming):
        prompt = tokenizer.decode(self.prompt.ids, skip_special_tokens=False)
        (answer,) = (text for end, text in script.items() if prompt.endswith(end))
        yield from map(Token, tokenizer.encode(answer).ids)
        yield End("stop")

    monkeypatch.setattr(Generating, "run", run)
    read = vlmhost.read_document(order_list(1), model=doctags_model, **OWN_READING)
    assert read.doctags == f"{start}<ched>Cell<nl></otsl>\n</doctag>"
    assert read.is_complete


def test_the_format_goes_by_the_name_of_the_file(read):
    make_pdf("a.pdf")
    for name in ("a.md", "a.html", "a.json", "a.doctags"):
        assert read("a.pdf", "--pages=2", "--out", name).stdout == ""
    text = json.loads(Path("a.json").read_text())["texts"][0]["text"]
    assert Path("a.md").read_text() == read("a.pdf", "--pages=2").stdout
    assert Path("a.md").read_text().startswith(f"{text}\n")
    assert f"<p>{text}</p>" in Path("a.html").read_text()
    assert Path("a.doctags").read_text().startswith(f"<doctag><text>{text}</text>")


def test_an_interrupted_document_is_resumed_and_then_forgotten(read, remembered, monkeypatch):
    whole, asked = read(make_pdf("a.pdf")).stdout, []

    def counted(model, page, *arguments):
        asked.append(page.tiles[-1].key)
        if asked[-1] in interrupting:
            raise KeyboardInterrupt
        return transcribe(model, page, *arguments)

    interrupting = []
    monkeypatch.setattr(reader, "transcribe", counted)
    read("a.pdf", "--pages=3")
    interrupting.append(asked.pop())
    assert read("a.pdf", "--out=a.md").status == 130
    interrupting.clear()
    assert len(remembered()) == 2
    assert not Path("a.md").exists()
    read("a.pdf", "--pages=1", "-n5")  # other settings share nothing
    assert len(asked) == 4
    assert "Going on" in read("a.pdf", "--out=a.md").stderr
    assert (Path("a.md").read_text(), len(asked), remembered()) == (whole, 5, [])


def test_a_blank_page_is_not_put_to_the_model(read):
    Image.new("RGB", (300, 400), "white").save("blank.png")
    assert read("blank.png").ok().stdout == ""


def test_a_damaged_page_costs_only_itself(read):
    first, second = order_list(1), order_list(2)
    first.save("a.tiff", save_all=True, append_images=[second])
    os.truncate("a.tiff", Path("a.tiff").stat().st_size - 1000)
    done = read("a.tiff")
    assert done.status == 1
    assert len(done.stdout.split("\n")[0]) == 20
    assert "a.tiff (page 2): it is truncated" in done.stderr


def test_a_long_picture_is_read_in_parts(read):
    order_list(30).save("long.png")
    done = read("-", stdin=Path("long.png").read_bytes())
    assert [len(each) for each in done.stdout.split("\n\n")[:-1]] == [20] * 3
    assert "part 3 of 3" in done.stderr


def test_refusals(read, model):
    make_pdf("a.pdf"), make_pdf("secret.pdf", encrypt="x"), order_list(1).save("a.png")
    read().refused(2, "FILE or --screen")
    read("secret.pdf").refused(2, "secret.pdf", "encrypted")
    read("a.pdf", "--pages=4").refused(2, "has 3 pages")
    read("a.png", "--pages=2").refused(2, "single picture")
    read("a.pdf", "--out=a.pdf").refused(2, "--out")
    read("a.pdf", "--out=missing/a.md").refused(2, "Cannot write")
    read("a.pdf", "-m", model).refused(2, "does not write DocTags", "granite-docling")


def test_the_screen_is_read_on_the_device(rig, phone, doctags_model, read):
    order_list(3).save(phone.root / "screen.png")
    phone.install("screencap", "cat /screen.png")
    options = ["-m", doctags_model, "-n20", "--precision=high", "--no-text-layer"]
    done = rig.vlmhost("read", "--screen", *options)
    assert done.stdout == read(phone.root / "screen.png", "--precision=high").stdout != ""


@pytest.mark.slow
def test_a_long_document_takes_the_memory_of_one_page(doctags_model):
    make_pdf("a.pdf", COLOURS * 3)
    # The status is 1, since every page is cut.
    program = ["sh", "-c", 'vlmhost read "$@" >/dev/null; test $? = 1', "-"]
    options = ["a.pdf", "--local", "-m", doctags_model, "-n1", "--format=doctags", "--threads=1"]
    options.append("--no-text-layer")
    few, many = (peak_memory(*options, "--pages", to, program=program) for to in ("1-2", "all"))
    assert many < few + 3 * 1536 * 2048 * 4  # less than half of the seven more pages


def test_pages_are_shared_among_all_devices(rig, doctags_model, tmp_path):
    phones = [rig.add(), rig.add()]
    read = ["read", make_pdf(tmp_path / "a.pdf"), "-m", doctags_model, "-n9", "--format=doctags"]
    read.append("--no-text-layer")
    alone = rig.vlmhost(*read, "--local", "--threads=1")
    shared = rig.vlmhost(*read, "--all-devices", "--threads=1")
    assert (shared.status, shared.stdout) == (alone.status, alone.stdout)
    assert alone.stdout.count("<doctag>") == 3
    assert all(phone.serial in shared.stderr for phone in phones)
