"""`vlmhost.Snapshot`, on what Appium and uiautomator2 give."""

import io
from xml.etree import ElementTree

import pytest
from PIL import Image

from tests.support.android.mail import mail_app
from vlmhost import CannotTellError, CheckError, InputError, Snapshot

pytestmark = pytest.mark.ocr

APP = mail_app("settings")


def as_appium():
    """Its screenshot is PNG bytes, and its page source has the classes as tags."""
    root = ElementTree.fromstring(APP.tree())
    root.attrib |= {"index": "0", "class": "hierarchy", "width": "540", "height": "1080"}
    for node in list(root.iter("node")):
        node.tag = node.get("class")
        node.attrib = {name: value for name, value in node.items() if value} | {"displayed": "true"}
    return APP.screenshot(), ElementTree.tostring(root, "unicode", xml_declaration=True)


def as_uiautomator2():
    """Its screenshot is a PIL image that has been a JPEG."""
    Image.open(io.BytesIO(APP.screenshot())).save(jpeg := io.BytesIO(), "JPEG", quality=80)
    return Image.open(jpeg), APP.tree().replace(" bounds=", ' visible-to-user="true" bounds=')


@pytest.mark.parametrize("taken", [as_appium, as_uiautomator2])
def test_another_tools_screenshot_and_xml(taken, tmp_path):
    screen = Snapshot(*taken(), evidence=tmp_path / "saved")
    screen.expect("Wi-Fi", state="on")
    screen.expect_absent("Connected")
    assert (screen.shows("Dark theme", state="on"), screen.shows("Cards")) == (False, True)
    assert screen.text_of(id="status") == "Not connected"
    assert not (tmp_path / "saved").exists()
    with pytest.raises(AssertionError, match='"Dark theme" is not on'):
        screen.expect("Dark theme", state="on")
    assert (tmp_path / "saved/tree.xml").exists()
    with pytest.raises(InputError, match="cannot scroll or wait"):
        screen.expect("Cards", timeout=5)


def test_with_no_tree_and_no_place_for_evidence(tmp_path):
    (tmp_path / "file").touch()
    screen = Snapshot(APP.screenshot(), evidence=tmp_path / "file", secrets=["cards", "x"])
    with pytest.raises(CannotTellError, match="a state needs a view tree"):
        screen.shows("Wi-Fi", state="on")
    with pytest.raises(CheckError, match=r'"••••" is shown[^$]*"Exit ••••" is not') as failure:
        screen.expect("Cards", "Exit x")
    assert "No evidence was saved" in failure.value.__notes__[0]


def test_asking(model):
    screen = Snapshot(*as_appium(), model=model)
    assert screen.ask("Is Wi-Fi on?")
    with pytest.raises(CheckError, match="is yes"):
        screen.ask("Is Wi-Fi on?", expect="no")
    with pytest.raises(CannotTellError):
        Snapshot(mail_app("cards").screenshot(), model=model).ask("Is there an error?", "no")
