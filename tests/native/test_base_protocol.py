"""A client that knows only the base protocol, and uses none of our Python."""

import pytest

from tests.support.checkpoints import END, IMAGE
from tests.support.running import CAT, COFFEE, Finished, start

COUNT = 10
FOLLOW_UP = [END, 70, 71, 72]


class Client:
    def __init__(self, runner, model, *flags):
        self.process = start(
            model,
            "--backend",
            "cpu",
            "--precision",
            "high",
            "--max-tokens",
            COUNT,
            "--temp",
            0,
            "--top-k",
            0,
            "--top-p",
            1,
            "--eos",
            END,
            "--image-token",
            IMAGE,
            *flags,
            program=[runner],
        )

    def send(self, line):
        """The ids that came, and the line that ended them."""
        text = line if isinstance(line, str) else " ".join(map(str, line))
        self.process.stdin.write(f"{text}\n".encode())
        self.process.stdin.flush()
        ids = []
        while (reply := self.process.stdout.readline().decode().removesuffix("\n")).isdigit():
            ids.append(int(reply))
        return ids, reply

    def answer(self, ids):
        answer, last = self.send(ids)
        assert last == "END"
        return answer


@pytest.fixture
def connect(runner, model):
    clients = []
    yield lambda *flags: clients.append(Client(runner, model, *flags)) or clients[-1]
    for client in clients:
        assert Finished(client.process).ok().stdout == ""


@pytest.fixture
def prompt(reference):
    return reference.prompt([("user", "What?", CAT)])


@pytest.fixture
def image(prompt, tmp_path):
    prompt[1][0].astype("<f4").tofile(tmp_path / "my pixels.bin")
    return f"i {tmp_path / 'my pixels.bin'}"


@pytest.mark.parametrize("backend", ["cpu", "vulkan"])
def test_two_turns(connect, reference, session, prompt, image, tmp_path, backend):
    client = connect("--backend", backend)
    reference.prompt([("user", "", COFFEE)])[1][0].tofile(tmp_path / "replaced.bin")
    assert client.send(f"i {tmp_path / 'replaced.bin'}") == ([], "IMG_OK")
    assert client.send(image) == ([], "IMG_OK")
    first = client.answer(prompt[0])
    second = client.answer(FOLLOW_UP)
    assert first == session.ask("What?", [CAT], max_tokens=COUNT).token_ids
    assert len(second) == COUNT
    reference.assert_same_answer(prompt, first)
    reference.assert_same_answer(([*prompt[0], *first, *FOLLOW_UP], prompt[1]), second)
    assert (tmp_path / "my pixels.bin").exists()


def test_the_end_token_is_not_printed_but_joins_the_conversation(connect, reference):
    whole = connect().answer(FOLLOW_UP)
    end = whole[3]
    client = connect("--eos", end)
    first = client.answer(FOLLOW_UP)
    assert first == whole[: whole.index(end)]
    reference.assert_same_answer(([*FOLLOW_UP, *first, end, 80], []), client.answer([80]))


@pytest.mark.parametrize(
    "bad",
    [
        "277",
        "1 -1",
        "1 2 three",
        "",
        "x",
        "turn ids=1",
        "1 99999999999999999999",
        f"{IMAGE} 1",
        " ".join([str(IMAGE)] * 5),
        "1 " * 99,
    ],
    ids=lambda line: line[:20],
)
def test_err_leaves_the_conversation_and_clears_the_waiting_rows(connect, prompt, image, bad):
    undisturbed, client = connect("--context", 100), connect("--context", 100)
    for each in (undisturbed, client):
        each.answer(FOLLOW_UP)
        each.send(image)
    assert client.send(bad) == ([], "ERR")
    assert client.send(prompt[0]) == ([], "ERR")
    client.send(image)
    assert client.answer(prompt[0]) == undisturbed.answer(prompt[0])


def test_a_prompt_without_image_tokens_is_fine_and_clears_the_rows(connect, prompt, image):
    client = connect()
    client.send(image)
    assert client.answer(FOLLOW_UP) == connect().answer(FOLLOW_UP)
    assert client.send(prompt[0]) == ([], "ERR")


def test_a_context_that_fills_during_an_answer_is_an_err_too(connect):
    client = connect("--context", 20)
    assert client.send([1] * 15)[1] == "ERR"
    assert client.answer(FOLLOW_UP) == connect().answer(FOLLOW_UP)


def test_a_bad_tile_gets_one_other_line(connect, prompt, image, tmp_path):
    (tmp_path / "short").write_bytes(bytes(100))
    (tmp_path / "nan").write_bytes(b"\xff" * 97200)
    client = connect()
    for path in (tmp_path / "short", tmp_path / "nan", tmp_path / "missing", tmp_path, ""):
        client.send(image)
        assert client.send(f"i {path}") == ([], "ERR")
        assert client.send(prompt[0]) == ([], "ERR")


def test_a_script_may_send_all_at_once_and_hang_up(connect, runner, model):
    done = Finished(Client(runner, model).process, "70 71\r\n" * 19 + "70 71").ok()
    assert done.stdout.count("END\n") == 20
    assert done.stdout.split()[:COUNT] == list(map(str, connect().answer([70, 71])))


def test_bad_flags(runner, model):
    Finished(start(model, "--temp", "hot", program=[runner])).refused(2, "temperature")
    Finished(start(model, "--eos", "277", program=[runner])).refused(2, "vocabulary")
