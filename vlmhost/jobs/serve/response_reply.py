"""An answer in the Responses API's forms: whole, or as server-sent events."""

import itertools
import time
from collections.abc import Iterator, Sequence

from vlmhost.jobs.serve import logprobs
from vlmhost.jobs.serve.errors import ApiError
from vlmhost.jobs.serve.replies import Json, Tokens, event
from vlmhost.jobs.serve.response_request import ResponseRequest
from vlmhost.jobs.serve.results import Piece, Result, new_id
from vlmhost.library.logprobs import TokenLogprob


class ResponseReply:
    """Its items are the text, the thoughts and the calls: the order in which they become known."""

    def __init__(self, model: str, request: ResponseRequest) -> None:
        self._numbers = itertools.count()
        self._message_id, self._thoughts_id = new_id("msg_"), new_id("rs_")
        self._has_message = False  # in the stream
        self._unsent: tuple[TokenLogprob, ...] = ()
        self._common = {
            "id": new_id("resp_"),
            "object": "response",
            "created_at": int(time.time()),
            "model": model,
            "store": False,
            **_settings(request),
        }

    def whole(self, results: Sequence[Result]) -> Json:
        (result,) = results
        answer = result.answer
        usage = {
            "input_tokens": answer.prompt_tokens,
            "input_tokens_details": {
                "cached_tokens": answer.cached_tokens,
                "cache_write_tokens": 0,
            },
            "output_tokens": result.output_tokens,
            "output_tokens_details": {"reasoning_tokens": answer.thinking_tokens},
            "total_tokens": answer.prompt_tokens + result.output_tokens,
        }
        status = _status(result)
        cut = {"reason": "max_output_tokens"} if status == "incomplete" else None
        members = {"output": list(self._items(result)), "usage": usage, "incomplete_details": cut}
        ours = {"flags": answer.flags, "sources": answer.sources} | result.fields
        return self._response(status) | members | ours

    def piece(self, number: int, piece: Piece) -> str:
        if not piece:
            opened = self._response("in_progress")
            return "".join(
                self._event(kind, response=opened) for kind in ("created", "in_progress")
            )
        self._unsent += piece.logprobs
        if not piece.text:  # there may never be a message
            return ""
        delta = {"delta": piece.text, "logprobs": logprobs.entries(self._unsent)}
        self._unsent = ()
        return self._open_message() + self._text_event("output_text.delta", **delta)

    def end(self, number: int, result: Result) -> str:
        events = []
        for index, item in enumerate(self._items(result)):
            if item["type"] == "message":
                (part,) = item["content"]
                stated = part.get("logprobs", [])
                events += [
                    self._open_message(),
                    self._text_event("output_text.done", text=result.text, logprobs=stated),
                    self._text_event("content_part.done", part=part),
                ]
            elif item["type"] == "function_call":
                place, arguments = {"output_index": index, "item_id": item["id"]}, item["arguments"]
                opened = item | {"arguments": "", "status": "in_progress"}
                done = {"name": item["name"], "arguments": arguments}
                events += [
                    self._event("output_item.added", output_index=index, item=opened),
                    self._event("function_call_arguments.delta", **place, delta=arguments),
                    self._event("function_call_arguments.done", **place, **done),
                ]
            else:
                events.append(self._event("output_item.added", output_index=index, item=item))
            events.append(self._event("output_item.done", output_index=index, item=item))
        return "".join(events)

    def closing(self, results: Sequence[Result]) -> str:
        response = self.whole(results)
        return self._event(response["status"], response=response)

    def failure(self, error: ApiError) -> str:
        """With the usual `error` too, for which the official client raises."""
        cause = {"code": "server_error", "message": error.message}
        failed = self._response("failed") | {"error": cause}
        return self._event("failed", response=failed, **error.body())

    def _items(self, result: Result) -> Iterator[Json]:
        if result.text or not result.calls:
            yield self._message(_status(result), [_text_part(result.text, result.answer.logprobs)])
        if thinking := result.answer.thinking:
            content = [{"type": "reasoning_text", "text": thinking}]
            yield {"type": "reasoning", "id": self._thoughts_id, "summary": [], "content": content}
        for call in result.calls:
            yield {
                "type": "function_call",
                "id": call.id.replace("call_", "fc_"),
                "call_id": call.id,
                "name": call.name,
                "arguments": call.arguments,
                "status": "completed",
            }

    def _response(self, status: str) -> Json:
        unknown = dict.fromkeys(("error", "incomplete_details", "usage"))
        return self._common | unknown | {"status": status, "output": []}

    def _message(self, status: str, content: list[Json]) -> Json:
        fields = {"role": "assistant", "status": status, "content": content}
        return {"type": "message", "id": self._message_id, **fields}

    def _open_message(self) -> str:
        if self._has_message:
            return ""
        self._has_message = True
        item = self._message("in_progress", [])
        added = self._event("output_item.added", output_index=0, item=item)
        return added + self._text_event("content_part.added", part=_text_part(""))

    def _text_event(self, kind: str, **fields: object) -> str:
        place = {"item_id": self._message_id, "output_index": 0, "content_index": 0}
        return self._event(kind, **place, **fields)

    def _event(self, kind: str, /, **fields: object) -> str:
        data = {"type": f"response.{kind}", "sequence_number": next(self._numbers), **fields}
        return f"event: {data['type']}\n{event(data)}"


def _status(result: Result) -> str:
    return "incomplete" if result.finish_reason == "length" else "completed"


def _text_part(text: str, tokens: Tokens | None = None) -> Json:
    part: Json = {"type": "output_text", "text": text, "annotations": []}
    return part if tokens is None else part | {"logprobs": logprobs.entries(tokens)}


def _settings(request: ResponseRequest) -> Json:
    """A response repeats them."""
    choice: str | Json = request.tool_choice.mode if request.tool_choice else "auto"
    if request.tool_choice and (named := request.tool_choice.tools) is not None:
        tools = [{"type": "function", "name": tool.function.name} for tool in named]
        allowed = {"type": "allowed_tools", "mode": choice, "tools": tools}
        choice = tools[0] if request.names_one else allowed
    functions = (tool.function.model_dump(mode="json") for tool in request.tools or ())
    return {
        "tools": [{"type": "function", "strict": True, **each} for each in functions],
        "tool_choice": choice,
        "parallel_tool_calls": request.parallel_tool_calls is not False,
        **request.model_dump(include={"instructions", "max_output_tokens", "temperature", "top_p"}),
    }
