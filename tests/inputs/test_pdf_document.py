"""PDFs that do not simply open: encrypted ones, XFA forms and portfolios."""

import base64
import os
from pathlib import Path

import pytest

from tests.support.documents import COLOURS, colour_of, make_pdf
from tests.support.pdfs import picture, stream, text, written
from tests.support.running import vlmhost
from tests.support.terminal import Terminal
from vlmhost import InputError
from vlmhost.inputs import pdf_passwords
from vlmhost.inputs.pdf_passwords import VARIABLE
from vlmhost.inputs.pictures import Picture
from vlmhost.jobs.serve.content import ImageUrl

PASSWORD = "sw0rdfish"
NOTICE = text("Please wait. Your PDF viewer may not be able to display this document.")
XFA = "/AcroForm << /Fields [] /XFA 6 0 R >>"
WIDGET = "/Annots [<< /Subtype /Widget /FT /Tx /T (Fee) /Rect [140 694 240 714] >>]"
FILES = "/Names << /EmbeddedFiles << /Names [(a) << /F (notice.pdf) /EF << /F 6 0 R >> >>] >> >>"


@pytest.fixture
def secret(tmp_path):
    return make_pdf(tmp_path / "secret.pdf", COLOURS[:1], encrypt=PASSWORD)


@pytest.mark.parametrize("catalog", [XFA, f"{XFA} /NeedsRendering true"])
def test_an_xfa_forms_notice_is_refused_by_that_name(catalog):
    with pytest.raises(InputError, match=r"a\.pdf: it is an XFA form.*print it to a PDF"):
        picture(written(NOTICE, stream("<xdp/>"), catalog=catalog))


@pytest.mark.parametrize(("content", "page"), [(NOTICE, WIDGET), (text("Application"), "")])
def test_a_static_xfa_form_is_drawn_without_remark(content, page, caplog):
    drawn = picture(written(content, stream("<xdp/>"), catalog=XFA, page=page)).decode()
    assert (drawn.convert("L").getextrema(), caplog.text) == ((0, 255), "")


def test_a_portfolio_is_refused_by_that_name_but_an_attachment_is_no_cause():
    inside = stream(written(text("Rules")))
    with pytest.raises(InputError, match=r"portfolio.*1 file inside \('notice\.pdf'\)"):
        picture(written(text("Cover"), inside, catalog=f"{FILES} /Collection << /View /D >>"))
    assert picture(written(text("Invoice"), inside, catalog=FILES)).dimensions() == (1448, 2048)


def test_a_password_comes_from_the_variable(secret, monkeypatch):
    with pytest.raises(InputError, match=f"encrypted PDF. Put its password in {VARIABLE}"):
        Picture.from_path(secret)
    monkeypatch.setenv(VARIABLE, "hunter2")
    with pytest.raises(InputError, match="does not open it") as refusal:
        Picture.from_path(secret)
    assert "hunter2" not in str(refusal.value)
    monkeypatch.setenv(VARIABLE, PASSWORD)
    assert colour_of(Picture.from_path(secret).decode()) == COLOURS[0]


def test_a_typed_password_serves_the_whole_command_and_no_other(secret, tmp_path, monkeypatch):
    other = make_pdf(tmp_path / "other.pdf", encrypt="unknown")
    typed = ["wrong", PASSWORD, ""]
    monkeypatch.setenv(VARIABLE, "stale")
    with pdf_passwords.asking(lambda question: typed.pop(0)):
        assert VARIABLE not in os.environ  # for the programs that the command starts
        for _ in range(2):
            assert colour_of(Picture.from_path(secret).decode()) == COLOURS[0]
            with pytest.raises(InputError, match="encrypted"):
                Picture.from_path(other)
    assert not typed
    with pytest.raises(InputError, match="encrypted"):
        Picture.from_path(secret)


def test_an_upload_gets_neither_the_operators_password_nor_a_prompt(secret, monkeypatch):
    upload = ImageUrl(url=f"data:;base64,{base64.b64encode(secret.read_bytes()).decode()}")
    monkeypatch.setenv(VARIABLE, PASSWORD)
    with pdf_passwords.asking(pytest.fail), pytest.raises(InputError, match="Send a copy"):
        upload.picture()


@pytest.fixture
def words(secret, tiny, keepers):
    return [
        "ask",
        "--local",
        *tiny,
        "--threads=1",
        "--no-text-layer",
        "--keep=60",
        "-i",
        secret,
        "Hi",
    ]


@pytest.mark.slow
def test_a_terminal_asks_and_shows_nothing_of_it_also_with_keep(words):
    with Terminal(*words, env={"CI": ""}) as terminal:
        terminal.await_text("Password of")
        terminal.type("wrong\r")
        terminal.await_text("Try again")
        terminal.type(f"{PASSWORD}\r")
        assert terminal.finish() == 0
    assert PASSWORD not in terminal.raw


@pytest.mark.slow
@pytest.mark.linux
def test_a_keeper_has_a_password_for_one_command(words, keepers):
    vlmhost(*words, env={VARIABLE: PASSWORD}).ok()
    vlmhost(*words).refused(2, "encrypted")
    for pid in (keepers.only().pid, keepers.runner()):
        assert PASSWORD.encode() not in Path(f"/proc/{pid}/environ").read_bytes()
