"""The fields of a request that offer functions, choose among them, and recall earlier calls."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, field_validator, model_validator
from pydantic_core import from_json

from vlmhost.jobs.serve.errors import ApiError
from vlmhost.modelfile.tool_calls import Call, Function

MAX_TOOLS = 512
Mode = Literal["none", "auto", "required"]
Name = Annotated[str, Field(pattern=r'^[^\s\p{C}<>"\\]+$', max_length=128)]


class Definition(BaseModel):
    name: Name
    description: str | None = None
    parameters: dict[str, Any] | None = None


class Tool(BaseModel):
    type: Literal["function"] = "function"
    function: Definition

    @model_validator(mode="before")
    @classmethod
    def _from_flat(cls, data: object) -> object:
        """The Responses API has the function's fields beside the type."""
        return {"function": data} | data if isinstance(data, dict) else data

    def offered(self) -> Function:
        return Function(self.function.name, self.function.description, self.function.parameters)


Tools = Annotated[list[Tool], Field(max_length=MAX_TOOLS, fail_fast=True)]


class ToolChoice(BaseModel):
    """Each of the API's forms, as its most general one."""

    mode: Mode
    tools: Tools | None = None  # only their names count

    @model_validator(mode="before")
    @classmethod
    def _from_any_form(cls, data: object) -> object:
        if not isinstance(data, dict):
            return {"mode": data}
        if data.get("type") == "allowed_tools":
            return data.get("allowed_tools", data)
        return {"mode": "required", "tools": [data]}


class CalledFunction(BaseModel):
    name: str
    arguments: str | dict[str, Any] = ""

    @field_validator("arguments", mode="before")
    @classmethod
    def _from_null(cls, value: object) -> object:
        return "" if value is None else value


class ToolCall(BaseModel):
    id: str | None = None
    function: CalledFunction

    def call(self) -> Call:
        name, arguments = self.function.name, self.function.arguments
        try:
            parsed = from_json(arguments or "{}") if isinstance(arguments, str) else arguments
        except ValueError:
            parsed = None
        if not isinstance(parsed, dict):
            cause = f"The arguments of the call to {name[:128]} must be a JSON object."
            raise ApiError(400, cause, param="messages")
        return Call(name, parsed)
