"""PDFs and TIFFs as pictures with pages."""

import json
from pathlib import Path

import pytest
from PIL import Image, ImageStat, TiffImagePlugin
from reportlab.lib.pdfencrypt import StandardEncryption
from reportlab.pdfgen.canvas import Canvas

from tests.support.documents import COLOURS, colour_of, make_pdf, make_tiff
from tests.support.families import InProcess
from tests.support.running import CAT
from vlmhost import ContextError, InputError, Session
from vlmhost.inputs import pages
from vlmhost.inputs.page_ranges import ALL_PAGES, PageRanges
from vlmhost.inputs.pages import PagedFile, pages_of
from vlmhost.inputs.pictures import Picture


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=["pdf", "tiff"])
def document(request):
    return {"pdf": make_pdf, "tiff": make_tiff}[request.param](f"report.{request.param}")


@pytest.fixture
def run(tiny, runner):
    return lambda command, *rest, **more: InProcess(command, "--local", *tiny, *rest, **more)


def drawn(source, chosen=ALL_PAGES):
    return [page.decode() for page in pages_of(source, chosen)]


@pytest.mark.parametrize(
    ("given", "numbers"),
    [
        ("1-3,7", [1, 2, 3, 7]),
        (" 7, 2 \u2013 3 ", [7, 2, 3]),
        ("8-", [8, 9]),
        ("8-100,9", [8, 9]),
        ("ALL", [*range(1, 10)]),
        (range(2, 4), [2, 3]),
        (4, [4]),
    ],
)
def test_page_ranges(given, numbers):
    assert PageRanges.parse(given).among(9) == numbers


@pytest.mark.parametrize("given", ["", "0", "3-1", "-2", "1-2-3", "one", "9" * 5000, 1.5, []])
def test_bad_page_ranges(given):
    with pytest.raises(InputError, match="--pages takes"):
        PageRanges.parse(given)


def test_each_page_is_drawn_from_a_file_or_from_memory(document):
    assert list(map(colour_of, drawn(document))) == COLOURS
    assert list(map(colour_of, drawn(Picture.from_path(document), PageRanges.parse("3,1")))) == [
        COLOURS[2],
        COLOURS[0],
    ]
    with pytest.raises(InputError, match="has 3 pages, so there is no page 4"):
        drawn(document, PageRanges.parse("1,4"))


@pytest.mark.parametrize(
    ("points", "pixels"),
    [((300, 400), (1536, 2048)), ((14400, 7200), (2048, 1024)), ((200, 2000), (1024, 10240))],
)
def test_a_pdf_is_drawn_at_the_size_that_a_model_takes(points, pixels):
    (page,) = pages_of(make_pdf("a.pdf", COLOURS[:1], points), ALL_PAGES)
    assert page.dimensions() == page.decode().size == pixels


def test_what_was_typed_into_a_form_is_drawn():
    def ink(value):
        canvas = Canvas("form.pdf", (200, 100))
        canvas.acroForm.textfield(value=value, x=20, y=20, borderWidth=0)
        canvas.showPage()
        canvas.save()
        return ImageStat.Stat(drawn("form.pdf")[0]).extrema[0][0] < 100

    assert ink("Filled in")
    assert not ink("")


def test_a_fax_is_stretched_and_a_thumbnail_is_no_page():
    with TiffImagePlugin.AppendingTiffWriter("fax.tif", new=True) as file:
        for size, kind in (((200, 100), 2), ((20, 10), 1), ((200, 150), 2)):
            Image.new("1", size).save(file, "TIFF", dpi=(204, 102), tiffinfo={254: kind})
            file.newFrame()
    assert [page.size for page in drawn("fax.tif")] == [(200, 200), (200, 300)]


def test_a_tiffs_pages_are_turned_upright():
    make_tiff("turned.tiff", tiffinfo={274: 6})
    assert [page.size for page in drawn("turned.tiff")] == [(80, 60), (81, 60), (82, 60)]


def test_an_encrypted_or_broken_pdf_is_refused_by_name(run):
    make_pdf("secret.pdf", encrypt="password")
    run("ask", "-i", "secret.pdf").refused(2, "secret.pdf", "encrypted")
    Path("half.pdf").write_bytes(Path(make_pdf("whole.pdf")).read_bytes()[:700])
    run("ask", "-i", "half.pdf").refused(2, "half.pdf", "damaged")
    # Any viewer opens one that only restricts what may be done with it.
    make_pdf("restricted.pdf", encrypt=StandardEncryption("", "owner", canModify=0))
    assert list(map(colour_of, drawn("restricted.pdf"))) == COLOURS


def test_too_many_pages_are_refused_before_any_is_drawn(document, model, monkeypatch):
    monkeypatch.setattr(PagedFile, "_draw", lambda *_: pytest.fail("a page was drawn"))
    with Session(model, local=True, context=64) as session, pytest.raises(ContextError) as error:
        session.ask("What?", [document] * 9)
    assert "--pages" in str(error.value)
    monkeypatch.setattr(pages, "MAX_PAGES", 2)
    with pytest.raises(InputError, match="over the limit of 2 pages"):
        PagedFile.open(document)


def test_ask_chat_and_python_see_the_chosen_pages(document, run, session):
    for number, image in enumerate(drawn(document), 1):
        image.save(f"{number}.png", compress_level=1)
    every, last = (
        run("ask", "--json", *images, "What?").ids
        for images in (["-i1.png", "-i2.png", "-i3.png"], ["-i3.png"])
    )
    assert every != last
    assert run("ask", "--json", "-i", document, "What?").ids == every
    assert run("ask", "--json", "-i", document, "--pages=3", "What?").ids == last
    assert [session.ask("What?", [document], pages=[3], max_tokens=12).token_ids] == last
    script = f"/img {document} What?\n/clear\n/set pages all\n/img {document}\n/save a.json\n"
    assert run("chat", "--json", "--pages=3", stdin=script).ids == last
    Path(document).unlink()
    assert run("chat", "--json", stdin="/load a.json\nWhat?\n").ids == every


def test_pages_keep_their_place_among_texts(session):
    document = Path(make_tiff("a.tiff"))
    whole = session.ask(["Old:", document, "New:", CAT, "Which?"], max_tokens=12).token_ids
    session.clear()
    paged = session.ask(["Old:", *drawn(document), "New:", CAT, "Which?"], max_tokens=12)
    assert whole == paged.token_ids


def test_where_one_picture_is_wanted_the_dropped_pages_are_named(document, model):
    done = InProcess("preprocess", document, "-m", model, "--out", "a.npy").ok()
    assert "Only the first of the 3 pages" in done.stderr


def results():
    return [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()]


def test_a_batch_asks_about_each_page(document, run):
    run("batch", document, "--out=out.jsonl", "--pages=2").ok()
    done = run("batch", document, "--out=out.jsonl", "--export=captions", "--report=r.html").ok()
    assert "1 of the 3 answers already" in done.stderr
    assert [each["image"] for each in results()] == [f"{document}#page={n}" for n in (2, 1, 3)]
    assert [results()[2]["token_ids"]] == run("ask", "--json", "-i", document, "--pages=3").ids
    assert Path("report.page3.txt").read_text().strip() == results()[2]["text"]
    assert Path("r.html").read_text().count("data:image/jpeg") == 3


def test_a_folders_pdfs_count_on_request(run):
    Path("in").mkdir()
    make_pdf("in/a.pdf"), make_pdf("in/short.pdf", COLOURS[:1]), make_pdf("in/x.pdf", encrypt="x")
    run("batch", "in", "--out=-").refused(2, "--pages all")
    Path("in/cat.png").write_bytes(CAT.read_bytes())
    assert [each["image"] for each in run("batch", "in", "--out=-").ok().records] == ["in/cat.png"]
    done = run("batch", "in", "--out=-", "--pages=3-")
    errors = {each["image"]: each.get("error", "") for each in done.records}
    assert list(errors) == ["in/a.pdf#page=3", "in/cat.png", "in/short.pdf#page=3", "in/x.pdf"]
    assert errors["in/a.pdf#page=3"] == ""
    assert "has 1 page" in errors["in/short.pdf#page=3"]
    assert "encrypted" in errors["in/x.pdf"]


def test_a_list_can_name_a_page(run):
    Path("in").mkdir()
    make_tiff("in/a.tiff")
    Path("in/list.csv").write_text("image,prompt\na.tiff#page=2,One?\na.tiff,All?\n")
    done = run("batch", "in/list.csv", "--out=-").ok()
    asked = sorted((each["image"][-1], each["prompt"]) for each in done.records)
    assert asked == [("1", "All?"), ("2", "All?"), ("2", "One?"), ("3", "All?")]


def test_a_batch_reads_a_devices_documents(rig, phone, tiny):
    (phone.root / "sdcard/Download").mkdir(parents=True)
    make_pdf(phone.root / "sdcard/Download/a.pdf")
    done = rig.vlmhost("batch", "device:/sdcard/Download", *tiny, "--pages=2-", "--out=-").ok()
    names = [f"device:/sdcard/Download/a.pdf#page={number}" for number in (2, 3)]
    assert [each["image"] for each in done.records] == names
