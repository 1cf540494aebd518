"""Chat templates that word calls as the Qwen families do, and functions to offer."""

from tests.families.makers.qwen import CHATML

TAGS = ["<tool_call>", "</tool_call>", "<tool_response>", "</tool_response>"]

_LIST = (
    "{% if tools %}<|im_start|>system\nCall these in <tool_call></tool_call>:"
    "{% for tool in tools %}{{ '\\n' }}{{ tool | tojson }}{% endfor %}<|im_end|>\n{% endif %}"
)
_JSON = '{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}'
_XML = (
    "<function={{ call.function.name }}>\n{% for key, value in call.function.arguments | items %}"
    "<parameter={{ key }}>\n"
    "{{ value | tojson if value is iterable and value is not string else value }}"
    "\n</parameter>\n{% endfor %}</function>"
)


def _template(call):
    calls = (
        "{% for call in m.tool_calls %}{{ '\\n' if m.content or not loop.first }}"
        f"<tool_call>\n{call}\n</tool_call>{{% endfor %}}"
        "{{ '</tool_response>' if m.role == 'tool' }}"
    )
    opened = CHATML.replace("m.role }}\n", "m.role }}\n{{ '<tool_response>' if m.role == 'tool' }}")
    return _LIST + opened.replace("<|im_end|>", f"{calls}<|im_end|>")


TEMPLATES = {"json": _template(_JSON), "xml": _template(_XML)}


def tool(name, required=(), /, **properties):
    parameters = {"type": "object", "properties": properties, "required": list(required)}
    function = {"name": name, "description": f"Does {name}.", "parameters": parameters}
    return {"type": "function", "function": function}


WEATHER = tool(
    "weather",
    ["city"],
    city={"type": "string", "maxLength": 8},
    days={"type": "integer", "minimum": 1, "maximum": 9},
)
LIGHT = tool("light", ["on"], on={"type": "boolean"})

# What a reciting model says to call WEATHER with these. A piece ends where the grammar first
# leaves a choice, since text that it forces is tokenized by itself.
ARGUMENTS = {"city": "Zürich", "days": 3}
CALLS = {
    "json": ['\n{"name": "', 'weather", "arguments": ', '{"city": "Zürich", "days": 3}', "}\n"],
    "xml": [
        *("\n<function=", "weather>\n"),
        *("<parameter=city>\n", "Zürich\n</parameter>\n"),
        *("<parameter=days>\n", "3\n</parameter>\n"),
        "</function>\n",
    ],
}
