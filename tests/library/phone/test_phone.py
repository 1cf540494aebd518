"""`vlmhost.Phone`, through whole flows on the stand-in behind a real adbd."""

import pytest

from tests.support.android.drawn import DrawnApp
from tests.support.android.mail import EMAIL, mail_app
from tests.support.android.system import Android
from tests.support.android.views import Button, Field, Page, View
from tests.support.remote import Remote
from tests.support.running import eventually, vlmhost
from vlmhost import CannotTellError, CheckError, DeviceError, InputError, Snapshot

pytestmark = pytest.mark.ocr

PASSWORD = '-it\'s 100%s "$HOME" \\o/'


@pytest.fixture(scope="module")
def stand_in(_rig):
    """One for all tests, so that OCR is loaded once."""
    device = _rig.add()
    with Android(device, mail_app()) as android, Remote(_rig, "import vlmhost") as remote:
        remote("(phone := vlmhost.Phone(serial)).connect()", serial=device.serial)
        yield android, remote
    _rig.reset()


@pytest.fixture
def android(stand_in):
    stand_in[0].show(mail_app())
    return stand_in[0]


@pytest.fixture
def phone(stand_in, android, tmp_path):
    """Calls go to the Phone inside the rig."""
    remote = stand_in[1]
    remote("phone.secrets.clear(), setattr(phone, 'evidence', folder)", folder=tmp_path)

    class Proxy:
        def __getattr__(self, name):
            return lambda *args, **kwargs: remote(f"phone.{name}(*a, **k)", a=args, k=kwargs)

    return Proxy()


def showing(android, *views):
    android.show(DrawnApp(lambda: {"page": Page(*views)}))


@pytest.mark.parametrize("dumps", ["ok", "held", "slow stale busy ok null stale"])
def test_signing_in(android, phone, dumps):
    android.dumps, android.slow_seconds = dumps.split() * 40, 0.3
    android.app.view("email").value = "left over"
    phone.launch("org.example.app", clear=True)
    phone.type(EMAIL, into="Email")
    phone.type(PASSWORD, into="Password")
    phone.tap("Sign in", timeout=60)  # the keyboard covers it
    phone.expect("Inbox", timeout=60)
    phone.expect_absent("Error", "Please wait")
    assert android.app.tapped == ["Email", "Password", "Sign in"]
    assert [android.app.view(each).value for each in ("email", "password")] == [EMAIL, PASSWORD]
    assert android.inputs.count("keyevent KEYCODE_BACK") in (1, 2)  # two if there is no tree


def test_a_dump_that_hangs_is_left_behind(android, stand_in):
    android.later_dumps = "hung"
    stand_in[1]("phone.close(), phone.tap('Sign in'), phone.expect('Error'), phone.close()")
    assert android.app.tapped == ["Sign in"]


def test_a_list_a_dialog_and_keys(android, phone):
    android.app.open("inbox")
    assert phone.shows("Message 17") is False
    phone.scroll_to("Message 17")
    phone.tap("Message 17")
    assert phone.text_of(id="subject") == phone.text_of("Lunch", contains=True)
    assert phone.text_of(id="subject") == "Lunch is on Friday"
    phone.tap("Delete")
    with pytest.raises(CheckError, match=r"covered|not shown"):
        phone.tap("Reply", timeout=0)
    phone.hide_keyboard()
    assert android.app.name == "delete"
    phone.press("back")
    with pytest.raises(CheckError, match='"Reply" is disabled'):
        phone.tap("Reply", timeout=0)
    assert android.app.tapped == ["Message 17", "Delete"]


def test_states_and_several_matches(android, phone):
    android.app.open("settings")
    phone.tap("Dark theme")
    phone.expect("Wi-Fi", "Dark theme", state="on")
    assert phone.shows("Wi-Fi", state="off") is False
    with pytest.raises(CheckError, match="has 2 matches"):
        phone.tap("Edit", timeout=0)
    with pytest.raises(CheckError, match="matches that differ"):
        phone.text_of("e", contains=True)
    assert android.app.tapped == ["Dark theme"]


def test_cannot_tell_never_passes(android, phone):
    android.app.open("cards")
    for check in (lambda: phone.shows("Error"), lambda: phone.expect_absent("Error", timeout=0)):
        with pytest.raises(CannotTellError, match="Cannot tell: the screen is black"):
            check()


def test_a_failure_is_that_of_check_and_its_evidence_replays(android, phone, tmp_path):
    android.app.open("settings")
    with pytest.raises(CheckError) as failure:
        phone.expect("Connected", timeout=0)
    assert failure.value.__notes__ == [f"Evidence: {tmp_path}"]
    assert not isinstance(failure.value, CannotTellError)
    saved = ["-i", tmp_path / "screen.png", "--tree", tmp_path / "tree.xml"]
    replay = vlmhost("check", "Connected", *saved)
    assert (replay.status, replay.stdout) == (1, f"{failure.value}\n")


def test_typing_replaces_a_fields_text_and_goes_on_at_the_cursor(android, phone):
    name = Field("Your name", id="name", value="Old text")
    showing(android, View("Name"), name, Field("City", id="city"))
    phone.type("Ada", into="Name")
    phone.type(" L")
    assert phone.text_of("Name") == name.value == "Ada L"
    assert phone.text_of("City") == ""
    phone.type("Paris", into="City")
    phone.type("Rome", into="City")  # whose hint has gone
    assert phone.text_of("City") == android.app.view("city").value == "Rome"
    phone.type("Oslo", into="Rome")
    assert android.app.view("city").value == "Oslo"
    assert "keyevent KEYCODE_BACK" not in android.inputs


def test_text_goes_into_the_named_field_or_nowhere(android, phone):
    class Deaf(Field):
        """The tree says that it is enabled, but it takes no tap."""

        def node(self, app):
            (node := super().node(app)).set("enabled", "true")
            return node

    first, full = Field("Email"), Field("Code", max_length=0)
    showing(
        android, first, Deaf("Password", enabled=False), full, Button("Go", box=(20, 560, 520, 630))
    )
    for arguments, error, cause in [
        ({"text": "pässword", "into": "Email"}, InputError, "character 2 is outside ASCII"),
        ({"text": "x"}, CheckError, "no field has the focus"),
        ({"text": "x", "into": "Go"}, CheckError, "not a text field"),
    ]:
        with pytest.raises(error, match=cause):
            phone.type(**arguments, timeout=0)
    assert android.inputs == []

    phone.tap("Email")
    with pytest.raises(CheckError, match="left the focus in another field"):
        phone.type(PASSWORD, into="Password", timeout=0)
    android.later_dumps = "held"
    with pytest.raises(CannotTellError, match="no keyboard came up"):
        phone.type(PASSWORD, into="Password", timeout=0)
    assert first.value == ""
    android.later_dumps = "ok"
    with pytest.raises(CheckError, match="typing changed nothing"):
        phone.type("1234", into="Code", timeout=0)


def test_a_password_that_the_app_shows_is_in_no_message_or_evidence(android, phone, tmp_path):
    shown = Field("Password", id="password")  # as after a tap on its eye
    showing(android, Field("Email"), shown)
    phone.type(EMAIL, into="Email")
    phone.type('Tr0ub"ador', into="Password")
    with pytest.raises(CheckError) as failure:
        phone.expect(EMAIL, 'Tr0ub"adors', timeout=0)
    assert EMAIL in str(failure.value)
    assert "Tr0ub" not in str(failure.value)
    assert [path.name for path in tmp_path.iterdir() if b"Tr0ub" in path.read_bytes()] == []
    pixels = Snapshot(tmp_path / "screen.png")
    assert (pixels.shows(EMAIL), pixels.shows("ador", contains=True)) == (True, False)


def test_asking(android, phone, stand_in, model, tmp_path):
    android.app.open("settings")
    remote = stand_in[1]
    phone.close()
    options = {"model": model, "local": True, "evidence": tmp_path}
    remote("(asker := vlmhost.Phone(serial, **options)).connect()", options=options)
    try:
        assert remote("asker.ask('Is Wi-Fi on?')") is True
        remote("""asker.ask('Does it say "Connected"?', expect='no')""")
        with pytest.raises(CheckError, match=r"Fails: the answer to .* is no: .*\(by tree\)"):
            remote("asker.ask('Is the dark theme on?')")
        assert (tmp_path / "screen.png").exists()
        android.later_dumps = "held"
        for expected in ("yes", "no"):
            with pytest.raises(CannotTellError):
                remote("asker.ask('Is Wi-Fi on?', expected)", expected=expected)
    finally:
        remote("asker.close()")


def test_a_phone_has_one_user_and_is_taken_again_after_a_lost_link(android, phone, stand_in):
    remote = stand_in[1]
    phone.connect()
    with pytest.raises(DeviceError, match=f"No phone is free.*{android.serial}"):
        remote("vlmhost.Phone(serial).connect()")
    android.phone.control("unplug")
    eventually(lambda: android.phone.state != "device")
    with pytest.raises(DeviceError, match=android.serial):
        phone.press("home")
    android.phone.rig.adb("disconnect", android.serial)
    android.phone.plug()
    phone.press("home")
    assert android.app.name == "home"
