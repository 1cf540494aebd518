"""`vlmhost mcp`, driven by the official SDK's client, with a real adbd behind it."""

import asyncio
import json
import os
import re
import shutil
import signal
import sys
from contextlib import asynccontextmanager

import pytest
from mcp import Client, StdioServerParameters
from PIL import Image

from tests.jobs.test_locate import BOX, BUTTON, CENTRE, login_screen, reciting, showing  # noqa: F401
from tests.support.android.mail import EMAIL
from tests.support.running import CAT, COFFEE, ROOT, VLMHOST, eventually, start, vlmhost
from tests.test_manual import code_in
from vlmhost import Session

QUICK = ["--threads=1", "--backend=cpu"]


def connected(rig, *arguments, env=None, **options):
    command, *rest = map(str, [*rig.prefix, *VLMHOST, "mcp", *QUICK, *arguments])
    environment = os.environ | (env or {})
    return Client(StdioServerParameters(command=command, args=rest, env=environment), **options)


async def called(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.content
    assert [json.loads(each.text) for each in result.content] == [result.structured_content]
    return result.structured_content


async def refusal(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert result.is_error, result.content
    return result.content[0].text


def show(phone, picture):
    phone.install("screencap", "cat /data/local/tmp/shown.png")
    shutil.copy(picture, phone.tmp / "shown.png")


def test_it_answers_as_ask_does_through_all_that_befalls_a_phone(rig, model, tmp_path):
    def alone(picture, **options):
        with Session(model, local=True, threads=1, backend="cpu") as session:
            answer = session.ask("What?", [picture], **options)
            answer.wait()
            return answer

    async def use():
        async with connected(rig, "-m", model) as client:
            assert "no phone is attached" in await refusal(client, "check", question="What?")
            phone = rig.add()
            for picture, split in [(CAT, False), (COFFEE, True)]:
                show(phone, picture)
                said = await called(client, "ask", question="What?", max_tokens=12, split=split)
                expected = alone(picture, max_tokens=12, split=split)
                assert said == {"text": expected.text, "flags": ["cut"]}
            assert len(phone.runners()) == 1

            for given in ({}, {"choices": ["cat", "dog", "a, b"]}):
                checked = await called(client, "check", question="What?", **given)
                expected = alone(COFFEE, choices=given.get("choices", ["yes", "no"]))
                assert checked["answer"] == expected.text
                assert checked["probabilities"] == pytest.approx(expected.probabilities, abs=1e-3)

            phone.shell(f"kill -9 {phone.runners()[0]}")
            assert await called(client, "check", question="What?", **given) == checked
            phone.control("unplug")
            eventually(lambda: phone.state != "device")
            assert re.search("offline|no phone", await refusal(client, "check", question="What?"))
            rig.adb("disconnect", phone.serial)
            phone.plug()
            assert await called(client, "check", question="What?", **given) == checked

            for tool, arguments, phrase in [
                ("ask", {"question": " "}, "is empty"),
                ("ask", {"question": "What?", "max_tokens": 0}, "max_tokens"),
                ("ask", {"question": "word " * 10_000}, "context"),
                ("check", {"question": "What?", "choices": ["yes"]}, "from 2"),
                ("locate", {"thing": "it"}, "not trained to point"),
            ]:
                assert phrase in await refusal(client, tool, **arguments)
            Image.new("RGB", (360, 800)).save(phone.tmp / "shown.png")
            assert "blank" in await refusal(client, "check", question="What?")
            phone.install("screencap", "echo 'Capturing failed.' >&2; exit 1")
            assert "Unlock it" in await refusal(client, "ask", question="What?")
        eventually(lambda: not phone.runners())

    asyncio.run(use())


@pytest.fixture(scope="module")
def pointer(reciting):  # noqa: F811
    return reciting(BUTTON)


LOOKING = ["ask", "check", "locate", "read", "screen", "expect"]
FOUND = {"found": True, "box": [*BOX], "centre": [*CENTRE], "width": 360, "height": 800}
FOUND |= {"source": "model", "message": ""}


@pytest.mark.ocr
def test_it_only_looks_unless_taps_are_allowed(rig, phone, pointer, doctags_model):
    taps = showing(phone, login_screen())
    models = ["-m", pointer, "--image-tokens=16", "--reading-model", doctags_model]

    async def use():
        async with connected(rig, *models, mode="legacy") as client:  # the older handshake
            tools = (await client.list_tools()).tools
            assert [tool.name for tool in tools] == LOOKING
            assert all(tool.annotations.read_only_hint for tool in tools)
            assert await called(client, "locate", thing="it") == FOUND
            for tool in ("tap", "type", "press", "scroll_to"):
                assert "Unknown tool" in await refusal(client, tool, thing="it")

            read = await called(client, "read")
            assert read["text"] == "Sign in"  # from the text layer, as the tiny model never ends
            (runner,) = eventually(lambda: len(ids := phone.runners()) == 1 and ids)
            assert doctags_model.name in phone.shell(f"cat /proc/{runner}/cmdline").stdout
            Image.new("RGB", (360, 800)).save(phone.tmp / "shown.png")
            assert await called(client, "read") == {"text": "", "flags": []}

    asyncio.run(use())
    assert taps() == []


def test_tapping(rig, phone, pointer):
    other = rig.add()
    taps, other_taps = showing(phone, login_screen()), showing(other, login_screen())
    flags = ["-m", pointer, "--image-tokens=16", "--allow-taps", "--local"]

    async def use():
        async with connected(rig, *flags, "--serial", phone.serial) as client:
            tools = (await client.list_tools()).tools
            assert [each.name for each in tools if not each.annotations.destructive_hint] == LOOKING
            documented = re.findall(r"(?m)^\| `(\w+)` \|", (ROOT / "docs/mcp.md").read_text())
            assert documented == [each.name for each in tools]

            calls = (called(client, tool, thing="it") for tool in ("tap", "locate", "locate"))
            assert await asyncio.gather(*calls) == [FOUND] * 3
            assert (taps(), other_taps()) == (["tap 144 540"], [])

            showing(phone, login_screen(), login_screen(label="Delete"))
            assert "has changed" in await refusal(client, "tap", thing="it")
            showing(phone, Image.new("RGB", (360, 800)))
            assert "nothing to tap" in await refusal(client, "tap", thing="it")
            assert (await called(client, "locate", thing="it"))["found"] is False

            showing(phone, login_screen())
            async with held_at_the_screenshot(phone, client, "tap", thing="it") as call:
                call.cancel()
                await asyncio.wait([call])
                await client.list_tools(cache_mode="bypass")  # so the cancel has arrived
            assert await called(client, "locate", thing="it") == FOUND
            assert taps() == []

    asyncio.run(use())


@pytest.mark.ocr
def test_an_agent_signs_in_by_labels_with_no_model(rig, android, tmp_path):
    async def use():
        env = {"VLMHOST_CACHE": str(tmp_path), "HF_HUB_OFFLINE": "1"}
        async with connected(rig, "--allow-taps", env=env) as client:
            listing = await called(client, "screen")
            labels = [each["text"] for each in listing["elements"]]
            assert (listing["app"], labels[-1]) == ("org.example.app", "Sign in")
            assert (await called(client, "locate", thing="sign in"))["centre"] == [270, 835]
            assert "not trained to point" in await refusal(client, "tap", thing="the blue one")
            assert "outside ASCII" in await refusal(client, "type", text="\u00e9", into="Email")
            assert android.inputs == []

            assert not (await client.call_tool("type", {"text": EMAIL, "into": "Email"})).is_error
            await called(client, "tap", thing="Sign in")  # from under the keyboard
            assert (await called(client, "expect", label="Inbox", timeout=60))["outcome"] == "holds"
            assert (await called(client, "scroll_to", label="Message 12"))["outcome"] == "holds"
            android.app.open("settings")
            assert "has 2 matches" in await refusal(client, "tap", thing="Edit")
            checked = await called(client, "expect", label="Wi-Fi", state="off", timeout=0)
            assert (checked["outcome"], checked["matches"][0]["states"][0]) == ("fails", "on")
            await client.call_tool("press", {"key": "sleep"})
            checked = await called(client, "expect", label="Error", absent=True, timeout=0)
            assert checked["outcome"] == "cannot tell"
            assert android.app.tapped == ["Email", "Sign in"]

    asyncio.run(use())
    assert list(tmp_path.glob("**/*.gguf")) == []


@pytest.mark.ocr
def test_a_yes_or_a_no_must_hold_up(rig, android, model):
    android.app.open("settings")

    async def use():
        async with connected(rig, "-m", model, "--local") as client:
            checked = await called(client, "check", question="Is the dark theme on?")
            assert (checked["answer"], checked["sources"]) == ("no", ["tree"])
            android.later_dumps = "held"
            checked = await called(client, "check", question="Is the dark theme on?")
            assert checked["answer"] == "cannot tell"

    asyncio.run(use())


@asynccontextmanager
async def held_at_the_screenshot(phone, client, tool, **arguments):
    """Yields the call once it has reported progress."""
    (gate := phone.tmp / "gate").touch()
    waiting = "touch held; while test -e gate; do sleep 0.02; done"
    phone.install("screencap", f"cd /data/local/tmp; {waiting}; cat shown.png")
    progressed = asyncio.Event()

    async def on_progress(*_):
        progressed.set()

    call = asyncio.create_task(client.call_tool(tool, arguments, progress_callback=on_progress))
    await asyncio.wait_for(progressed.wait(), 120)
    await asyncio.to_thread(eventually, (phone.tmp / "held").exists)
    yield call
    gate.unlink()


def test_the_manuals_configuration_starts_a_server_that_ends_with_its_input():
    configuration = json.loads(code_in((ROOT / "docs/mcp.md").read_text(), "json"))
    arguments = configuration["mcpServers"]["phone"]["args"]
    done = vlmhost(*arguments).ok()
    assert (done.stdout, done.stderr) == ("", "")


def test_ctrl_c_ends_it():
    with start("mcp") as server:
        try:
            server.stdin.write(b'{"jsonrpc": "2.0", "id": 1, "method": "ping"}\n')
            server.stdin.flush()
            assert json.loads(server.stdout.readline())["id"] == 1
            server.send_signal(signal.SIGINT)
            assert server.wait(60) == -signal.SIGINT
        finally:
            server.kill()


def test_a_missing_extra_is_named():
    without = "import sys; sys.modules['mcp'] = None; from vlmhost.__main__ import main; main()"
    vlmhost("-c", without, "mcp", program=[sys.executable]).refused(2, "pip install '.[mcp]'")


def test_a_failure_of_the_system_reaches_the_agent_with_its_cause(rig, phone, model, tmp_path):
    show(phone, CAT)
    (tmp_path / "file").touch()

    async def use():
        env = {"VLMHOST_CACHE": str(tmp_path / "file/cache")}
        async with connected(rig, "-m", model, env=env) as client:
            assert "Not a directory" in await refusal(client, "check", question="What?")

    asyncio.run(use())
