"""Keys, text, the keyboard and launching, through a real adbd and mksh."""

import random
import secrets
import string
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.remote import Remote
from tests.support.running import eventually, vlmhost
from vlmhost import DeviceError, InputError
from vlmhost.adb import input, keyboard

SETUP = "from vlmhost.adb import apps, input, keyboard, server; link = server.select(None)"
AWKWARD = [
    " two  spaces ",
    "100%s %%s % s %",
    'it\'s "quoted" `id` $(id) $HOME ${x} \\n \\',
    "-d 1 --help",
    "a;b&c|d>e<f*g?h#i~j!k(l)m[n]o{p,q}",
    string.printable[:95] * 3,
]


@pytest.fixture
def remote(rig, android):
    with Remote(rig, SETUP) as remote:
        yield remote


def test_typed_text_stays_text(android, remote):
    field = android.app.view("email")
    remote("input.tap(link, (200, 180))")
    for text in AWKWARD:
        before = field.value
        remote("input.type_text(link, text)", text=text)
        assert field.value == before + text

    android.calls.clear()
    with pytest.raises(InputError, match="character 4 is outside ASCII"):
        remote("input.type_text(link, 'café')")
    assert android.inputs == []

    denied = "java.lang.SecurityException: Injecting input events requires INJECT_EVENTS"
    android.phone.install("input", f"echo '{denied}' >&2")
    with pytest.raises(DeviceError, match=r"Cannot type .*INJECT_EVENTS.*Security settings"):
        remote("input.type_text(link, 'a')")


def test_typed_text_is_in_no_command_line_but_that_of_input(android, remote):
    """The rig's phone runs on this computer, so its processes are seen here too."""
    text, gate = secrets.token_hex(10), android.phone.tmp / "gate"
    waiting = "while test -e gate; do sleep 0.02; done"
    android.phone.install("input", f"cd /data/local/tmp; touch gate; {waiting}")
    with ThreadPoolExecutor() as pool:
        typing = pool.submit(remote, "input.type_text(link, text)", text=text)
        eventually(gate.exists)
        listed = vlmhost("-eww", "-o", "args", program=["ps"]).stdout.splitlines()
        gate.unlink()
        typing.result()
    assert {line.split()[1] for line in listed if text in line} == {"/system/bin/input"}


def test_any_text_is_the_sum_of_its_pieces():
    chance = random.Random(1)
    for _ in range(2000):
        text = "".join(chance.choices("%s a", k=chance.randrange(130)))
        assert "".join(piece.replace("%s", " ") for piece in input.pieces(text)) == text


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("hunter\n", "character 7 is a line break"),
        ("hunter\0", "a control code"),
        ("hunter\ud800", "outside ASCII"),
        ("hunter" * 2000, "over 10,000"),
        (b"hunter", "not bytes"),
    ],
    ids=range(5),
)
def test_a_refusal_quotes_nothing(text, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        input.check_typable(text)
    assert "hunter" not in str(refusal.value)


def test_names_of_keys():
    keys = ["back", "KEYCODE_ENTER", "Volume up", "backspace", "4", 4]
    codes = ["KEYCODE_BACK", "KEYCODE_ENTER", "KEYCODE_VOLUME_UP", "KEYCODE_DEL", "KEYCODE_4", "4"]
    assert list(map(input.key_code, keys)) == codes
    for key in ("bakc", "", "back; reboot", -1):
        with pytest.raises(InputError, match="There is no key"):
            input.key_code(key)


def test_back_hides_the_keyboard_only_if_it_is_shown(android, remote):
    assert remote("keyboard.box(link, (540, 1080))") is None
    remote("input.tap(link, (200, 180))")
    assert remote("keyboard.box(link, (540, 1080))") == (0, 680, 540, 1080)
    for _ in range(2):
        remote("keyboard.hide(link)")
    assert (android.app.keyboard, android.app.name) == (None, "sign in")
    assert android.inputs[1:] == ["keyevent KEYCODE_BACK"]


def test_what_android_says_of_other_keyboards():
    assert not keyboard.shown_in("mInputShown=true\n  mIsInputViewShown=false")  # a hardware one
    assert keyboard.shown_in("mInputShown=true")
    floating = "touchable region=SkRegion((300,1200,1000,1900)(0,2100,1080,2200))"
    assert keyboard.region_in(floating) == (0, 1200, 1080, 2200)
    assert keyboard.region_in("touchable region=SkRegion()") is None


def test_launching(android, remote):
    android.app.view("email").value = "kept"
    android.app.open("settings")
    remote("apps.launch(link, 'org.example.app')")
    assert (android.app.name, android.app.view("email").value) == ("sign in", "kept")
    remote("apps.launch(link, 'org.example.app/.MainActivity', clear=True)")
    assert (android.app.name, android.app.view("email").value) == ("sign in", "")

    for app, error, cause in [
        ("org.example.other", DeviceError, "has no app org.example.other"),
        ("org.example.app/.Main$Inner", DeviceError, r"Main\$Inner} does not exist"),
        ("org.example.app; id", InputError, "not an app's package"),
    ]:
        with pytest.raises(error, match=cause):
            remote("apps.launch(link, app)", app=app)
