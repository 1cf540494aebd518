"""What Windows does differently to arguments, pipes and Ctrl-C."""

import json
import re
import shutil
import time
from urllib.request import ProxyHandler, Request, build_opener

from tests.support.running import Finished, eventually, read_until
from tests.support.windows import press_ctrl_c, processes_of, start, suspend, vlmhost

PROMPTS = ["%PATH%", "~", "$$", "$PATH", "*", "?.png", "Grüße 写真"]


def test_prompts_stay_text_and_patterns_in_paths_are_expanded(options, folder):
    prompts = [word for each in PROMPTS for word in ("--prompt", each)]
    assert vlmhost("ask", *options, "--echo", *prompts).ok().stdout.split("\n")[:-1:2] == PROMPTS

    def tokens(*pictures):
        return vlmhost("ask", *options, "--json", *pictures, "Hi").ok().records[0]["prompt_tokens"]

    shutil.copy("a.png", "b.png")
    assert tokens("-i", "*.png") == tokens("-i", "a.png", "-i", "b.png")


def test_pipes_and_files_get_line_feeds_alone(options, folder):
    assert vlmhost("ask", *options, "-", stdin="Hi\r\n").ok().stdout == "cccc\n"
    chat = vlmhost("chat", *options, "-q", stdin="Hi\r\nMore\r\n")
    assert re.fullmatch(r"cccc\n\w{4}\n", chat.ok().stdout)
    vlmhost("batch", "a.png", *options, "--prompt=Hi", "--out=r.jsonl").ok()
    assert (folder / "r.jsonl").read_bytes().endswith(b"}\n")


def test_a_closed_pipe_ends_a_command_without_a_word(options):
    for command in (["models"], ["ask", *options, "-q", "Hi"]):
        process = start(*command)
        process.stdout.close()
        process.stdout = None
        done = Finished(process)
        assert (done.status, done.stderr) == (141, "")


def test_ctrl_c_ends_a_batch_that_waits_for_its_runner(options, runner, folder):
    (folder / "list.csv").write_text(
        "image,prompt\n" + "".join(f"a.png,{n}\n" for n in range(9999))
    )
    results = folder / "r.jsonl"
    process = start("batch", "list.csv", *options, "-n200", "--out", results)
    eventually(lambda: results.stat().st_size, 300)
    suspend(*processes_of(runner))
    time.sleep(1)  # so that the answers under way are written, and it does wait
    press_ctrl_c(process)
    done = Finished(process, timeout=100)  # the runner would count as hung after 150 s
    assert (done.status, "Traceback" in done.stderr) == (130, False)
    assert 0 < len([json.loads(line) for line in results.read_bytes().splitlines()]) < 9999
    assert not processes_of(runner)


def test_a_server_answers_until_ctrl_c(options, runner):
    process = start("serve", *options, "--port=0", "-q")
    try:
        (url,) = re.findall(r"http://\S+/v1", read_until(process.stdout, b"\n").decode())
        body = json.dumps({"messages": [{"role": "user", "content": "Hi"}]}).encode()
        request = Request(f"{url}/chat/completions", body, {"Content-Type": "application/json"})
        with build_opener(ProxyHandler({})).open(request) as response:
            assert json.load(response)["choices"][0]["message"]["content"] == "cccc"
        press_ctrl_c(process)
    finally:
        done = Finished(process, timeout=100)
    assert (done.status, done.stderr) == (130, "")
    assert not processes_of(runner)
