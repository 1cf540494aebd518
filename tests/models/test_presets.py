"""Special tokens on request, and the defaults of a model that writes DocTags."""

import json

import pytest

from tests.support.checkpoints import CONTROLS, make_tokenizer
from tests.support.families import InProcess
from tests.support.running import CAT
from vlmhost import Session
from vlmhost.base.settings import Generation
from vlmhost.jobs.serve.chat_request import ChatRequest
from vlmhost.jobs.serve.errors import ApiError

CONVERT = "Convert this page to docling."


def test_special_tokens_are_kept_on_request(speaking):
    model = speaking("abcdefghijkl" + "".join(CONTROLS[3:]))
    with Session(model, local=True) as session:
        for keep in (False, True):
            answer = session.ask("Hi", temp=1, top_k=3, seed=1, max_tokens=60, special_tokens=keep)
            decoded = make_tokenizer().decode(answer.token_ids, skip_special_tokens=not keep)
            assert answer.text.strip() == decoded.strip()
            assert ("<row_" in answer.text) == keep
            session.clear()
    asked = InProcess("ask", "--local", "-m", model, "--special-tokens", "Hi").ok()
    assert "<row_" in asked.stdout


def test_a_request_to_the_server_can_ask_for_them():
    def generation(value):
        body = {"messages": [{"role": "user", "content": "Hi"}], "special_tokens": value}
        return ChatRequest.parse(json.dumps(body).encode()).generation(Generation())

    assert [generation(value).special_tokens for value in (True, False, None)] == [1, 0, 0]
    with pytest.raises(ApiError, match="special_tokens"):
        generation("some")


@pytest.mark.parametrize("command", [["ask"], ["chat", "--once"]])
def test_a_doctags_model_has_its_own_defaults(doctags_model, model, command):
    def asked(model, *options):
        common = ["--local", "--context=600", "--json", "-i", CAT]
        return InProcess(*command, *common, "-m", model, *options).ok().records[0]

    own = asked(doctags_model)
    spelt_out = asked(model, "--split", "-n8192", "--prompt", CONVERT)
    assert own["token_ids"] == spelt_out["token_ids"]
    assert len(own["token_ids"]) > 256
    assert len(asked(doctags_model, "-n256")["token_ids"]) == 256
    assert len(asked(model)["token_ids"]) == 256
