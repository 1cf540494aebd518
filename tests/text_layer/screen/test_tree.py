"""The XML of uiautomator, Appium and uiautomator2, and what its structure says."""

import pytest

from vlmhost import InputError
from vlmhost.text_layer.screen import layout
from vlmhost.text_layer.screen.tree import MAX_NODES, parse
from vlmhost.text_layer.screen.tree_labels import element_of

HEAD = "<?xml version='1.0' encoding='UTF-8' standalone='yes' ?>"
DUMP = f"""{HEAD}<hierarchy rotation="0"><node class="a.FrameLayout" bounds="[0,0][540,1080]">
<node text="Caf\u00e9 &amp; bar" class="a.Button" enabled="false" bounds="[10,20][110,60]"/>
</node></hierarchy>"""
APPIUM = f"""{HEAD}<hierarchy index="0" class="hierarchy" rotation="0" width="540" height="1080">
<a.FrameLayout displayed="true" bounds="[0,0][540,1080]">
<a.Button text="Caf\u00e9 &amp; bar" enabled="false" displayed="true" bounds="[10,20][110,60]"/>
<a.Button text="Gone" displayed="false" bounds="[10,70][110,90]"/>
</a.FrameLayout><android.widget.Toast text="Saved"/></hierarchy>"""
UIAUTOMATOR2 = DUMP.replace(
    "</node>", '<node text="Gone" visible-to-user="false" bounds="[1,1][9,9]"/></node>'
)


def node(kind, box, *children, **attributes):
    written = " ".join(f'{name}="{str(value).lower()}"' for name, value in attributes.items())
    bounds = "[{},{}][{},{}]".format(*box)
    return f'<node class="a.{kind}" bounds="{bounds}" {written}>{"".join(children)}</node>'


def tree_of(*children, kind="FrameLayout", others=""):
    root = node(kind, (0, 0, 540, 1080), *children, package="app")
    tree = parse(f"<hierarchy>{root}{others}</hierarchy>", "it")
    return tree, {each.text: each for each in tree.nodes}


@pytest.mark.parametrize(
    "source",
    [
        *(DUMP, APPIUM, UIAUTOMATOR2, DUMP.encode("utf-8-sig"), DUMP.encode("utf-16")),
        f"WARNING: linker\r\n{DUMP}UI hierchary dumped to: /dev/tty\r\n".encode(),
    ],
)
def test_each_tools_xml_gives_the_same_views(source):
    (button,) = (each for each in parse(source, "it").nodes if each.text and each.box.area)
    assert (button.text, button.role, button.box) == (
        "Caf\u00e9 & bar",
        "Button",
        (10, 20, 110, 60),
    )
    assert "enabled" not in button.flags


def test_what_android_writes_and_xml_forbids():
    tree = parse(DUMP.replace("&amp;", "&#55357;&#56832;&#10;&#0;\x1b&#60;"), "it")
    assert tree.nodes[1].text == "Caf\u00e9 \U0001f600\n\ufffd\ufffd< bar"
    assert parse('<hierarchy rotation="0"/>', "it") is None


@pytest.mark.parametrize(
    ("source", "phrase"),
    [
        ("", "no <hierarchy>"),
        ("ERROR: could not get idle state.", "no <hierarchy>"),
        (DUMP[:-30], "cut short"),
        (DUMP.encode("latin-1"), "UTF-8"),
        ('<!DOCTYPE h [<!ENTITY e "x">]><hierarchy><node text="&e;"/></hierarchy>', "entity"),
        ("<hierarchy>" + "<node>" * 1000, "limit"),
        ("<hierarchy>" + "<node/>" * (MAX_NODES + 1), "limit"),
        ("<hierarchy>" + node("Text", (0, 0, 9, 9), text="a") * 1001 + "</hierarchy>", "labels"),
        (b" " * 17_000_000, "16 MB"),
    ],
    ids=range(9),
)
def test_refusals(source, phrase):
    with pytest.raises(InputError, match=f"Cannot use dump.xml .*{phrase}"):
        parse(source, "dump.xml")


@pytest.mark.parametrize(
    ("size", "scale"), [((540, 1170), 1), ((540, 1400), 1), ((1080, 2280), 2), ((270, 540), 0.5)]
)
def test_a_screenshot_of_another_resolution(size, scale):
    (tree := parse(DUMP, "it")).fit(size)
    assert tree.nodes[1].box == tuple(scale * edge for edge in (10, 20, 110, 60))


def test_a_label_has_the_switch_of_its_own_row():
    def switch(left, top, **own):
        return node("Switch", (left, top, left + 60, top + 40), checkable=True, **own)

    def label(text, top, left=80):
        return node("TextView", (left, top, left + 150, top + 30), text=text)

    block = node("Box", (80, 200, 400, 290), label("title", 200), label("summary", 260))
    tree, by_text = tree_of(
        label("header", 0),
        *(label("right", 55), switch(400, 50, hint="right")),
        *(label("left", 105), switch(0, 100, hint="left")),
        node("Row", (0, 200, 540, 290), block, switch(440, 225, hint="block")),
        *(label("between", 405), switch(0, 400), switch(400, 400)),
        *(label("beside", 505), switch(400, 500, text="other", hint="other")),
    )
    found = {text: layout.switch_of(tree, each) for text, each in by_text.items() if text}
    assert {text: each and each.hint for text, each in found.items()} == {
        **dict.fromkeys(["header", "between", "beside"]),
        **dict.fromkeys(["title", "summary"], "block"),
        **{name: name for name in ("right", "left", "other")},
    }


def test_what_a_drawer_a_button_or_a_window_covers():
    def label(text, left, top):
        return node("TextView", (left, top, left + 100, top + 40), text=text)

    def states(tree, by_text):
        covers = layout.Covers(tree)
        return {text: (covers.hides(n), covers.blocks(n)) for text, n in by_text.items() if text}

    free, hidden, blocked = (False, False), (True, True), (False, True)
    content = node("Box", (0, 0, 540, 1080), label("behind", 0, 0), label("aside", 430, 0))
    drawer = node("Box", (0, 0, 400, 1080), label("item", 0, 0))
    drawn = tree_of(content, drawer, kind="DrawerLayout")
    assert states(*drawn) == {"behind": hidden, "aside": blocked, "item": free}

    overlay = node("Box", (0, 0, 540, 1080), node("Fab", (420, 0, 540, 60), clickable=True))
    assert states(*tree_of(content, overlay)) == {"behind": free, "aside": hidden}

    dialog = node("Box", (0, 0, 300, 300), label("ok", 0, 0), package="app")
    assert states(*tree_of(content, others=dialog)) == {
        "behind": hidden,
        "aside": blocked,
        "ok": free,
    }


def test_a_page_that_swallows_taps_is_not_a_switchs_row():
    near = node("TextView", (20, 100, 200, 130), text="near")
    far = node("TextView", (20, 700, 200, 730), text="far")
    switch = node("Switch", (440, 95, 500, 135), checkable=True)
    tree, by_text = tree_of(node("Page", (0, 0, 540, 1080), near, switch, far, clickable=True))
    assert [bool(layout.switch_of(tree, by_text[each])) for each in ("near", "far")] == [
        True,
        False,
    ]


def test_a_control_that_is_disabled_or_selected_need_not_be_clickable():
    def control(text, top, **state):
        label = node("TextView", (40, top + 20, 200, top + 50), text=text)
        return node("View", (20, top, 520, top + 70), label, **state)

    controls = control("send", 0, enabled=False), control("tab", 100, selected=True)
    page = node("SwipeRefreshLayout", (0, 200, 540, 1080), control("plain", 200), enabled=False)
    tree, by_text = tree_of(*controls, page)
    states = {
        text: element_of(tree, each, text, "text", ()).states
        for text, each in by_text.items()
        if text
    }
    assert states == {"send": ["disabled"], "tab": ["enabled", "selected"], "plain": ["enabled"]}
