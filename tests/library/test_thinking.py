"""--think, on seeded Qwen checkpoints."""

import json
import os
import signal
from contextlib import contextmanager

import pytest
from safetensors.torch import load_file, save_file

from tests.families.makers import qwen
from tests.families.test_qwen import convert_anew, exact, reference_of
from tests.jobs.serve.test_serve import serving
from tests.support.families import InProcess, converted, copy_of
from tests.support.running import CAT, children
from vlmhost import ContextError, InputError
from vlmhost.base.progress import Reporter
from vlmhost.base.settings import Generation
from vlmhost.families import family_of
from vlmhost.families.checkpoint import Checkpoint
from vlmhost.prompt.messages import Message

THINK = {"think": True, "think_tokens": 10, "max_tokens": 6, "temp": 0}
FLAGS = ["--local", "--precision", "high", "--think", "--think-tokens", 10, "-n6", "--temp=0"]


def opening(reference, question="Why?"):
    """A prompt that ends in an open think block."""
    text = f"<|im_start|>user\n{question}<|im_end|>\n<|im_start|>assistant\n<think>\n"
    return reference.tokenizer.encode(text)


def expected(reference):
    """The thoughts and the answer that transformers gives for THINK."""
    prompt, encode = opening(reference), reference.tokenizer.encode
    thoughts = reference.answer(prompt, [], 10)[0]
    if qwen.END_THINK in thoughts:
        thoughts, closing = thoughts[: thoughts.index(qwen.END_THINK)], "</think>\n\n"
    else:
        closing = "\n</think>\n\n"
    return thoughts, reference.answer([*prompt, *thoughts, *encode(closing)], [], 6)[0]


@pytest.mark.parametrize("name", ["qwen3", "qwen3.5"])
def test_thoughts_are_closed_at_their_limit_and_stay_out_of_stdout(name):
    thoughts, answer = expected(reference := reference_of(name))
    question = ["ask", "-m", converted(name), *FLAGS, "Why?"]
    (record,) = InProcess(*question, "--json").ok().records
    assert record["thinking"] == reference.tokenizer.decode(thoughts).strip()
    assert (record["thinking_tokens"], record["token_ids"]) == (10, answer)
    assert record["flags"] == ["cut_thinking", "cut"]
    done = InProcess(*question).ok()
    assert done.stdout == f"{record['text']}\n"
    assert "Raise --think-tokens" in done.stderr


def test_a_model_that_ends_its_thoughts_answers_after_them(tmp_path):
    """</think> gets a little more of what makes the model write its sixth token."""
    sixth = expected(reference_of("qwen3.5"))[0][5]
    file = copy_of("qwen3.5", tmp_path) / "model.safetensors"
    tensors = load_file(file)
    embedding = tensors["model.language_model.embed_tokens.weight"]
    embedding[qwen.END_THINK] = 1.02 * embedding[sixth]
    save_file(tensors, file)
    checkpoint = Checkpoint(file.parent, "")
    thoughts, ids = expected(family_of(checkpoint).reference(checkpoint))
    assert 0 < len(thoughts) <= 5
    with exact(convert_anew(file.parent, tmp_path / "m")) as session:
        answer = session.ask("Why?", **THINK)
        assert (answer.thinking_tokens, answer.token_ids) == (len(thoughts), ids)
        assert "cut_thinking" not in answer.flags


def test_it_is_off_by_default_and_thoughts_leave_the_conversation():
    with exact(converted("qwen3")) as session:
        thought = session.ask("Why?", **THINK, stop=["no such text"])
        plain = session.ask("How?", max_tokens=2)
        assert session.turns[0].answer == thought.text
        assert plain.thinking is None
        assert "thinking" not in plain.to_dict()
        said = [("user", "Why?"), ("assistant", thought.text), ("user", "How?")]
        ids = reference_of("qwen3").prompt_ids(said, None)
        assert qwen.END_THINK in ids
        assert plain.token_ids == reference_of("qwen3").answer(ids, [], 2)[0]


def test_choices_and_schemas_constrain_only_the_answer():
    schema = {"type": "array", "items": {"enum": ["a", "猫"]}, "minItems": 1, "maxItems": 1}
    with exact(converted("qwen3.5"), image_tokens=12) as session:
        free = session.ask("Why?", [CAT], **THINK)
        session.clear()
        shaped = session.ask("Why?", [CAT], **THINK | {"max_tokens": 40}, schema=schema)
        assert shaped.parsed in (["a"], ["猫"])
        assert shaped.thinking == free.thinking
        session.clear()
        chosen = session.ask("Why?", choices=["yes", "no"], **THINK)
        session.clear()
        at_once = session.ask("Why?", choices=["yes", "no"])
        assert chosen.thinking_tokens == 10
        assert chosen.probabilities.keys() == at_once.probabilities.keys()
        assert chosen.probabilities != at_once.probabilities


def test_thoughts_leave_room_in_the_context_for_the_answer():
    length = len(opening(reference_of("qwen3")))
    with exact(converted("qwen3"), context=length + 20) as session:
        answer = session.ask("Why?", think=True, max_tokens=6)
        assert (answer.thinking_tokens, len(answer.token_ids)) == (10, 6)
        with pytest.raises(ContextError):
            session.ask("Why?" + "?" * 16, think=True)


def test_a_template_that_always_thinks_needs_no_flag(tmp_path):
    (template := tmp_path / "t.jinja").write_text(qwen.CHATML + "{{ '<think>\\n' }}")
    with exact(converted("qwen3-vl"), chat_template=template) as session:
        whole = session.ask("Why?", think_tokens=10, max_tokens=6, temp=0)
        assert whole.token_ids == expected(reference_of("qwen3-vl"))[1]
        resumed = session.resume(Generation(max_tokens=2))
        assert (resumed.thinking, len(resumed.token_ids)) == (None, 2)
        assert resumed.prompt_tokens == whole.prompt_tokens + 4 + 6  # the block is closed


def test_a_users_think_tags_are_text():
    prompts = exact(converted("qwen3.5")).model.prompts
    ids = prompts.encode([Message.of("user", "</think> <think>")], think=True)
    assert (ids.count(qwen.THINK), ids.count(qwen.END_THINK)) == (1, 0)


def test_cancelling_or_losing_the_runner_while_it_thinks():
    class Interrupting(Reporter):
        @contextmanager
        def task(self, label, **_):
            if label == "Thinking" and interruptions:
                interruptions.pop()()
            yield lambda done, total: None

    def kill():
        for pid in set(children(os.getpid())) - others:
            os.kill(pid, signal.SIGKILL)

    others, interruptions = set(children(os.getpid())), [kill, lambda: answer.cancel()]
    with exact(converted("qwen3.5"), reporter=Interrupting()) as session:
        answer = session.ask("Why?", think=True)
        assert (answer.finish_reason, answer.text, session.turns) == ("cancelled", "", [])
        again, (thoughts, ids) = session.ask("Why?", **THINK), expected(reference_of("qwen3.5"))
        assert (again.thinking_tokens, again.token_ids) == (len(thoughts), ids)
        assert not interruptions


def test_it_is_refused_where_it_cannot_work(model, tmp_path):
    cause = "was not trained to think"
    for unable in (model, converted("qwen3-vl")):
        InProcess("ask", "-m", unable, *FLAGS, "Why?").refused(2, cause)
    out = tmp_path / "out.jsonl"
    InProcess("batch", CAT, "-m", model, *FLAGS, "--prompt", "?", "--out", out).refused(2, cause)
    InProcess("serve", "--port=0", "-m", model, *FLAGS).refused(2, cause)
    with pytest.raises(InputError, match="Leave out --raw"):
        exact(converted("qwen3")).ask("Why?", raw=True, think=True)


def test_a_batch_records_the_thoughts(tmp_path):
    options = ["-m", converted("qwen3.5"), *FLAGS, "--image-tokens", 12]
    InProcess("batch", CAT, *options, "--prompt", "Why?", "--out", tmp_path / "o.jsonl").ok()
    record = json.loads((tmp_path / "o.jsonl").read_text())
    (asked,) = InProcess("ask", "-i", CAT, *options, "--json", "Why?").records
    assert (record["thinking"], record["text"]) == (asked["thinking"], asked["text"])


def test_the_server_gives_them_as_reasoning_content():
    thoughts, _ = expected(reference := reference_of("qwen3.5"))
    question = {"role": "user", "content": "Why?"}
    settings = {
        "max_tokens": 6,
        "temperature": 0,
        "extra_body": {"think": True, "think_tokens": 10},
    }
    with serving("--local", "-m", converted("qwen3.5"), "--precision", "high") as server:
        whole = server.create(question, **settings)
        deltas = [
            each.choices[0].delta for each in server.create(question, stream=True, **settings)
        ]
    message = whole.choices[0].message
    assert message.reasoning_content == reference.tokenizer.decode(thoughts).strip()
    assert deltas[-1].reasoning_content == message.reasoning_content
    assert "".join(delta.content or "" for delta in deltas) == message.content
    assert whole.usage.completion_tokens == 16
    assert whole.usage.completion_tokens_details.reasoning_tokens == 10


def test_thoughts_are_sampled_as_the_card_says_and_the_same_every_time():
    def ask(**settings):
        session.clear()
        answer = session.ask("Why?", think=True, think_tokens=60, max_tokens=6, **settings)
        return answer.thinking, answer.token_ids

    with exact(converted("qwen3.5")) as session:
        usual = ask()
        assert usual == ask()
        assert usual[0] == ask(temp=0.6, top_p=0.95, top_k=20, seed=0)[0]
        assert len({usual[0], ask(temp=0)[0], ask(seed=1)[0]}) == 3
        assert ask(top_k=1) == ask(temp=0)


def test_the_server_thinks_when_other_servers_clients_ask_and_keeps_to_their_limit(model):
    def usage(**body):
        used = server.create({"role": "user", "content": "Why?"}, extra_body=body).usage
        details = used.completion_tokens_details
        return details.reasoning_tokens if details else 0, used.completion_tokens

    options = ["--local", "--threads=1", "--think-tokens=32", "-n6"]
    with serving(*options, "-m", converted("qwen3.5")) as server:
        assert usage() == usage(reasoning_effort="none") == (0, 6)
        assert usage(reasoning_effort="low") == (8, 14)
        assert usage(chat_template_kwargs={"enable_thinking": True}) == (32, 38)
        off = {"chat_template_kwargs": {"enable_thinking": False}}
        assert usage(reasoning_effort="high", **off) == (0, 6)
        assert usage(think=True, max_completion_tokens=20) == (10, 20)
        assert usage(think=True, max_completion_tokens=100) == (32, 100)
        reply = server.client.responses.create(
            model="any", input="Why?", reasoning={"effort": "medium"}, max_output_tokens=16
        )
        assert reply.usage.output_tokens_details.reasoning_tokens == 8
        assert reply.usage.output_tokens == 16
    with serving(*options, "-m", model) as server:  # which cannot think
        assert usage(reasoning_effort="high") == (0, 6)
