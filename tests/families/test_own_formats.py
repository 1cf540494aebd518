"""A family may mark thoughts and calls with other tags than any of today's does."""

import pytest

from tests.families.makers import qwen
from vlmhost.constraints.calls import TaggedCalls
from vlmhost.constraints.schema import vocabulary_of
from vlmhost.jobs.serve.results import Piece, Reader
from vlmhost.modelfile.info import ModelInfo, TextSide
from vlmhost.modelfile.think_block import ThinkFormat
from vlmhost.modelfile.tool_calls import Call, CallFormat, Function
from vlmhost.prompt.builder import PromptBuilder
from vlmhost.prompt.messages import Message
from vlmhost.protocol import allows

THOUGHTS = ThinkFormat("[THINK]", "[/THINK]", temperature=1, top_p=1, top_k=5)
CALLS = CallFormat(
    start="[CALL/]",
    before_name="",
    after_name="(",
    after_arguments=")",
    end="[END]",
    result_tags=(),
)
TEMPLATE = (
    "{{ tools | tojson }}{% for m in messages %}{{ m.role }}: {{ m.content }}"
    "{% for call in m.tool_calls %}"
    "[CALL/]{{ call.function.name }}({{ call.function.arguments | tojson }})[END]"
    "{% endfor %}{% endfor %}{{ '[THINK]\\n' if enable_thinking }}"
)
ADD = Function("add", None, {"properties": {"a": {"type": "integer"}}, "required": ["a"]})


@pytest.fixture(scope="module")
def info():
    tokenizer = qwen.make_tokenizer(TEMPLATE)
    tokenizer.add_tokens([*THOUGHTS.tags, *CALLS.tags])
    text = TextSide(tokenizer.backend_tokenizer.to_str(), TEMPLATE, {})
    return ModelInfo("tiny", "f16", 8192, 512, (qwen.END_OF_TURN,), text, None, {})


@pytest.fixture(scope="module")
def prompts(info):
    return PromptBuilder(info, [THOUGHTS], [CALLS])


def test_only_the_template_writes_the_tags(prompts):
    tags = {prompts.tokenizer.token_to_id(tag): tag for tag in (*THOUGHTS.tags, *CALLS.tags)}
    messages = [
        Message.of("user", " ".join(tags.values())),
        Message("assistant", ("",), (Call("add", {"a": 1}),)),
        Message("tool", ("[END]",), functions=(ADD,)),
    ]
    written = [tags[id] for id in prompts.encode(messages, think=True) if id in tags]
    assert written == ["[CALL/]", "[END]", "[THINK]"]
    assert tags[prompts.think_block.end] == "[/THINK]"


def test_calls_are_held_to_the_format_and_read_from_it(info, prompts):
    calls = TaggedCalls([ADD], prompts.call_syntax, is_required=False, parallel=False)

    def is_allowed(answer):
        mask, ids = calls.masker(vocabulary_of(info)), prompts.encode_answer(answer)
        steps = enumerate([*ids, qwen.END_OF_TURN])
        return all(allows(mask(ids[:at]), id) for at, id in steps)

    call = '[CALL/]add({"a": 12})[END]'
    assert is_allowed(f"ALL right. {call}")
    assert not is_allowed(call.replace("12", '"12"'))
    assert calls.parse(call) == [Call("add", {"a": 12})]
    assert Reader(calls).push(Piece(f"ALL right. {call}")).text == "ALL right."
