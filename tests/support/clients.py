"""Requests in the shapes that Open WebUI, Home Assistant and Frigate send.

The shapes were recorded from the versions in docs/testing.md, or read in their sources. The wording
and the functions are our own, and the limits of thousands of tokens are left out. Each request has
the keywords of `chat.completions.create`, and those in RESPONSES of `responses.create`.
"""

import base64
import io
import json

from PIL import Image

from tests.support.running import CAT, COFFEE
from tests.support.tools import tool


def jpeg(path, **options):
    with Image.open(path) as picture:
        picture.convert("RGB").save(file := io.BytesIO(), "JPEG")
    url = f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"
    return {"type": "image_url", "image_url": {"url": url, **options}}


def text(words):
    return {"type": "text", "text": words}


def user(*parts):
    return {"role": "user", "content": parts[0] if isinstance(parts[0], str) else list(parts)}


def call_and_result(name, arguments, result, said=None, **more):
    function = {"name": name, "arguments": json.dumps(arguments)}
    call = {"id": "call_1", "type": "function", "function": function}
    return [
        {"role": "assistant", "content": said, "tool_calls": [call], **more},
        {"role": "tool", "tool_call_id": "call_1", "content": json.dumps(result)},
    ]


def strict(name, /, **properties):
    schema = {"type": "object", "properties": properties, "required": list(properties)}
    stated = {"name": name, "strict": True, "schema": schema | {"additionalProperties": False}}
    return {"type": "json_schema", "json_schema": stated}


STRING = {"type": "string"}

# It offers its built-in tools with every chat, with no tool_choice. pydantic writes their schemas.
_NOTES = tool("find_notes", ["query"], query=STRING, limit={"default": 5, "type": "integer"})
_SINCE = {"anyOf": [{"type": "integer"}, {"type": "null"}], "default": None}
_WEBUI = {"stream": True, "tools": [_NOTES, tool("find_chats", since=_SINCE), tool("clock")]}
_PHOTO = user(text('<file name="cat.png"/>'), text("What animal is this?"), jpeg(CAT))
OPEN_WEBUI = {
    "a picture": _WEBUI | {"messages": [_PHOTO]},
    "a follow-up": _WEBUI
    | {"messages": [_PHOTO, {"role": "assistant", "content": "A cat."}, user("Its eye colour?")]},
    "a tool's picture": _WEBUI
    | {
        "messages": [
            user("Show my last note."),
            *call_and_result("find_notes", {"query": ""}, [{"id": 1}], reasoning_content=""),
            user(text("The tool gave this picture. What is in it?"), jpeg(COFFEE)),
        ]
    },
    "a title": {"messages": [user("Give a short title for a chat about a cat.")], "stream": False},
}

_DOMAINS = {"type": "array", "items": {"type": "string", "enum": ["light", "fan"]}}
_TIMER = tool("StartTimer", hours={"type": "integer", "minimum": 0}, minutes={"type": "integer"})
_TIMER["function"]["parameters"]["anyOf"] = [{"required": ["hours"]}, {"required": ["minutes"]}]
_ASSIST = {"temperature": 0.7, "top_p": 1.0, "user": "01JC", "seed": 1}
_ASSIST["tools"] = [tool("intent__TurnOn", name=STRING, domain=_DOMAINS), _TIMER]
_HOUSE = [{"role": "system", "content": "You run a house."}, user("Turn on the lamp.")]
_DONE = call_and_result("intent__TurnOn", {"name": "lamp"}, {"data": {"done": 1}, "error": False})
HOME_ASSISTANT = {
    "the check at set-up": {"messages": _HOUSE, "tools": [tool("probe")], "max_tokens": 3},
    "a command": _ASSIST | {"messages": _HOUSE, "stream": True},
    "its result": _ASSIST | {"messages": [*_HOUSE, *_DONE]},
}

# Pictures come only through its OpenAI integration, which takes the server for OpenAI's own.
_HOSTED = {
    "service_tier": "auto",
    "prompt_cache_key": "01JC",
    "reasoning": {"effort": "low", "summary": "auto"},
    "store": False,
    "text": {"verbosity": "medium"},
    "extra_body": {"prompt_cache_options": {"ttl": "30m"}, "safety_identifier": "01JD"},
}
_RULE = {"type": "message", "role": "developer", "content": "You run a house."}
_SNAPSHOT = [
    {"type": "input_text", "text": "Is there a cat?"},
    {"type": "input_image", "image_url": jpeg(CAT)["image_url"]["url"], "detail": "auto"},
]
_CHECK = strict("check", has_cat={"type": "boolean"}, furry={"type": ["boolean", "null"]})
RESPONSES = {
    "a command": _HOSTED
    | {
        "input": [_RULE, {"type": "message"} | _HOUSE[1]],
        "tools": [{"type": "function", "strict": False} | t["function"] for t in _ASSIST["tools"]],
    },
    "a task with a snapshot": _HOSTED
    | {
        "input": [_RULE, {"type": "message", "role": "user", "content": _SNAPSHOT}],
        "text": _HOSTED["text"] | {"format": {"type": "json_schema"} | _CHECK["json_schema"]},
    },
}

_FRAMES = [jpeg(CAT, detail="low"), jpeg(CAT, detail="low")]
_REVIEW = strict(
    "review",
    seen={"type": "array", "items": STRING | {"maxLength": 40}, "minItems": 1, "maxItems": 2},
    title=STRING | {"minLength": 20, "maxLength": 40},
    confidence={"type": "number", "minimum": 0.0, "maximum": 1.0},
    threat={"type": "integer", "minimum": 0, "maximum": 2},
)
_SEARCH = [user("Who came?"), *call_and_result("search", {"label": "cat"}, [{"label": "cat"}])]
_SEARCH[-1]["name"] = "search"
FRIGATE = {
    "an object": {"messages": [user(text("What is the animal doing?"), *_FRAMES)]},
    "a review": {
        "messages": [user(text("Describe the scene."), *_FRAMES)],
        "response_format": _REVIEW,
    },
    "a chat": {
        "messages": _SEARCH,
        "tools": [tool("search", label=STRING, zones={"type": "array", "items": STRING})],
        "tool_choice": "auto",
        "stream": True,
        "stream_options": {"include_usage": True},
    },
}

REQUESTS = {
    f"{client}: {name}": request
    for client, requests in [
        ("Open WebUI", OPEN_WEBUI),
        ("Home Assistant", HOME_ASSISTANT),
        ("Frigate", FRIGATE),
    ]
    for name, request in requests.items()
}


def replay(server, request, **settings):
    """The reply's choice, put together as the official client does if it is streamed."""
    from openai.lib.streaming.chat import ChatCompletionStreamState

    reply = server.client.chat.completions.create(model="any", **settings | request)
    if not request.get("stream"):
        return reply.choices[0]
    state = ChatCompletionStreamState()
    for chunk in reply:
        state.handle_chunk(chunk)
    return state.current_completion_snapshot.choices[0]
