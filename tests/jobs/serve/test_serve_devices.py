"""`vlmhost serve --all-devices`, on phones behind a real adb server."""

import json
import re
import signal
from collections import Counter

import pytest

from tests.jobs.serve.test_serve import CHAT, assistant, serving, user
from tests.support.running import CAT, Finished, eventually, read_until, vlmhost


class Client:
    """curl, inside the rig's network."""

    def __init__(self, rig, server):
        self._rig, self._root = rig, server.url.removesuffix("/v1")

    def begin(self, *messages, **settings):
        process = self._rig.start("-sN", "-d@-", self._root + CHAT, program=["curl"], bufsize=0)
        process.stdin.write(json.dumps({"messages": messages, **settings}).encode())
        process.stdin.close()
        process.stdin = None
        return process

    def ask(self, *messages):
        return Finished(self.begin(*messages), None).ok().records[0]

    def get(self, path):
        return self._rig.vlmhost("-s", self._root + path, program=["curl"]).ok().stdout

    def metric(self, name):
        found = re.findall(
            rf'(?m)^vlmhost_device_{name}{{device="(.*)"}} (.*)', self.get("/metrics")
        )
        return Counter({device: float(value) for device, value in found})

    def answered(self, *messages):
        """The reply, and the device that gave it."""
        before = self.metric("answers_total")
        reply = self.ask(*messages)
        (device,) = self.metric("answers_total") - before
        return reply, device


def text_of(reply):
    return reply["choices"][0]["message"]["content"]


def test_conversations_are_spread_stay_with_their_cache_and_outlast_their_phone(rig, tiny, session):
    phones = {phone.serial: phone for phone in (rig.add(), rig.add())}
    for degrees, phone in enumerate(phones.values(), 30):
        phone.install("dumpsys", f"echo '  temperature: {degrees}0'")
    with serving(*tiny, "--all-devices", "--threads=1", start=rig.start) as server:
        client = Client(rig, server)
        assert len(json.loads(client.get("/v1/models"))["data"]) == 1
        assert client.metric("temperature_celsius") == dict(zip(phones, (30, 31), strict=True))

        opening = user("What?", CAT)
        first, home = client.answered(opening)
        assert client.answered(user("Hi"))[1] != home
        messages = [opening, assistant(text_of(first)), user("Why?")]
        for _ in range(2):  # in turns, the second would go to the other
            reply, device = client.answered(*messages)
            assert device == home
            cached = reply["usage"]["prompt_tokens_details"]["cached_tokens"]
            assert cached >= first["usage"]["prompt_tokens"]
        session.ask("What?", [CAT], max_tokens=12).wait()
        assert text_of(reply) == session.ask("Why?", max_tokens=12).text

        # One that is streamed and one that is not are under way when their phone goes.
        long = {"max_tokens": 1500}
        streamed = client.begin(*messages, stream=True, max_tokens=8000)
        read_until(streamed.stdout, b"data: ")
        phones[home].control("freeze")
        whole = client.begin(*messages, **long)
        eventually(lambda: json.loads(client.get("/health"))["requests"] == 2)
        phones[home].control("unplug")
        assert Finished(streamed, None).stdout.endswith("data: [DONE]\n\n")
        moved = Finished(whole, None).records[0]
        assert moved["usage"]["completion_tokens"] == 1500
        assert text_of(moved).startswith(text_of(reply))
        assert client.metric("up") == {serial: serial != home for serial in phones}
        assert json.loads(client.get("/health")) == {"status": "ok", "requests": 0}

        phones[home].plug(connect=False)
        eventually(lambda: client.metric("up")[home])
        assert client.answered(user("Hello"))[1] == home
        assert client.answered(*messages)[1] != home  # its cache has moved

        for phone in phones.values():
            phone.control("unplug")
        assert client.ask(user("Hi"))["error"]["code"] == "device_unavailable"
        server.process.send_signal(signal.SIGINT)
        log = Finished(server.process).stderr
        assert f"The others take over from {home}" in log
        assert f"{home} is back" in log
        assert "Traceback" not in log


def test_a_phone_that_is_attached_later_joins_in_once(rig, phone, tiny):
    with serving(*tiny, "--all-devices", "--threads=1", start=rig.start) as server:
        client, later = Client(rig, server), rig.add(serial_number="B")
        eventually(lambda: client.metric("up")[later.serial])
        assert {client.answered(user(f"{n}?"))[1] for n in range(2)} == {phone.serial, later.serial}
        later.connect_again()
        last = rig.add()
        eventually(lambda: client.metric("up")[last.serial])
        assert len(client.metric("up")) == 3
        assert len(later.runners()) == 3  # in the whole rig


@pytest.mark.parametrize("option", ["--local", "--serial=a"])
def test_all_devices_excludes_naming_one(option):
    vlmhost("serve", "--all-devices", option).refused(2, "--all-devices excludes")
