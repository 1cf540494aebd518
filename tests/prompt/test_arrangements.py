"""No message's text is lost, whatever a chat template drops or refuses."""

import dataclasses
import itertools
import re

import pytest
from PIL import Image

from tests.support.running import ROOT
from vlmhost import InputError, ModelError
from vlmhost.families import prompt_builder
from vlmhost.families.moondream.convert import _TEMPLATE as MOONDREAM
from vlmhost.inputs.tiles import Tile, Tiling
from vlmhost.models.store import ModelFile
from vlmhost.prompt.context import ContextWindow
from vlmhost.prompt.messages import Message

INFO = ModelFile(ROOT / "tests/stored/model-v1.gguf").info
EDGE = INFO.preprocessing.token_edge
PICTURE = Tiling((Tile(Image.new("RGB", (EDGE, EDGE)), INFO.preprocessing),))


def template(shown="true", refused="false", text="part.get('text', '<image>')"):
    return (
        "{% for m in messages %}"
        f"{{{{ raise_exception('Not so.') if {refused} }}}}{{% if {shown} %}}"
        f"[{{{{ m.role }}}}]{{% for part in m.content %}}{{{{ {text} }}}}{{% endfor %}}"
        "{% endif %}{% endfor %}[assistant]"
    )


TEMPLATES = {
    "any role": template(),
    "drops a later system message, as Qwen3-VL's": template("m.role != 'system' or loop.first"),
    "refuses one, as Qwen3.5's": template(refused="m.role == 'system' and not loop.first"),
    "drops the system role": template("m.role != 'system'"),
    "refuses it": template(refused="m.role == 'system'"),
    "wants turns": template(refused="m.role != ('user', 'assistant')[loop.index0 % 2]"),
    "drops the answers": template("m.role != 'assistant'"),
    "shows the last message": template("loop.last"),
    "shows the last text": template(
        text="part.get('text', '<image>') if loop.last or not part.text",
    ),
    "only users' pictures": template(text="part.get('text', '<image>' * (m.role == 'user'))"),
    "moondream2": MOONDREAM,
}


def builder_for(source):
    text = dataclasses.replace(INFO.text, chat_template=source)
    return prompt_builder(dataclasses.replace(INFO, text=text))


def written(builder, messages):
    return builder.tokenizer.decode(builder.encode(messages), skip_special_tokens=False)


def conversation(*roles):
    return [Message.of(role, f"text{number}") for number, role in enumerate(roles)]


@pytest.mark.parametrize("kind", TEMPLATES)
def test_every_text_is_written_once_in_any_order_of_roles(kind):
    builder = builder_for(TEMPLATES[kind])
    for roles in itertools.product(["system", "developer", "user", "assistant", "tool"], repeat=3):
        found = re.findall(r"text(\d)", written(builder, conversation(*roles)))
        assert sorted(found) == ["0", "1", "2"], roles


@pytest.mark.parametrize("kind", TEMPLATES)
@pytest.mark.parametrize("role", ["system", "user", "assistant"])
def test_texts_on_both_sides_of_a_picture_are_written(kind, role):
    messages = [Message(role, ("text0", PICTURE, "text1")), Message.of("user", "text2")]
    prompt = written(builder_for(TEMPLATES[kind]), messages)
    assert re.findall(r"text(\d)", prompt) == ["0", "1", "2"]
    assert prompt.count("<image>") == 1


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        (0, "[system]text0[system]text1[user]text2[assistant]text3[system]text4[user]text5"),
        (1, "[system]text0\n\ntext1[user]text2[assistant]text3[user]text4\n\ntext5"),
        (2, "[system]text0\n\ntext1[user]text2[assistant]text3[user]text4\n\ntext5"),
        (5, "[user]text0\n\ntext1\n\ntext2[assistant]text3[user]text4\n\ntext5"),
    ],
)
def test_no_more_is_changed_than_the_template_needs(kind, expected):
    messages = conversation("system", "developer", "user", "assistant", "system", "user")
    builder = builder_for(list(TEMPLATES.values())[kind])
    assert written(builder, messages) == f"{expected}[assistant]"


def test_a_lost_text_is_noticed_although_the_prompt_has_the_same_words():
    builder = builder_for(TEMPLATES["drops the system role"])
    messages = [Message.of("system", "Hi"), Message.of("user", "Hi")]
    assert written(builder, messages) == "[user]Hi\n\nHi[assistant]"


@pytest.mark.parametrize("text", ["''", "part.text[:50]"])
def test_a_template_that_loses_text_in_every_form_is_refused(text):
    with pytest.raises(ModelError, match=r"leaves out text of the user's.*--chat-template"):
        builder_for(template(text=text)).encode([Message.of("user", "long " * 20)])


def test_a_template_that_refuses_every_form_is_quoted():
    with pytest.raises(InputError, match="Not so"):
        builder_for(template(refused="true")).encode(conversation("system", "user"))


def test_system_messages_stay_when_old_turns_are_dropped():
    builder = builder_for(TEMPLATES["any role"])
    messages = conversation("system", "developer", "user", "assistant", "system", "user")
    messages[3] = Message.of("assistant", "long " * 200)
    prompt, dropped = ContextWindow(INFO, builder, 200).fit(messages, 10)
    assert re.findall(r"text(\d)", builder.tokenizer.decode(prompt.ids)) == ["0", "1", "4", "5"]
    assert dropped == 1
