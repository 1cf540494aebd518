"""Chat templates, rendered in jinja's sandbox under the settings that transformers gives them."""

import json
import re
import time
from contextvars import ContextVar
from typing import Any, NoReturn

from jinja2 import TemplateError, TemplateSyntaxError
from jinja2.sandbox import ImmutableSandboxedEnvironment

from vlmhost.base.errors import InputError, VlmhostError

# transformers' own tag marks the answers for training, and writes nothing.
_GENERATION_TAG = re.compile(r"(\{%[-+]?\s*)(end)?generation(\s*[-+]?%\})")

_CPU_SECONDS = 10  # for one conversation; the usual templates take milliseconds
_deadline: ContextVar[float] = ContextVar("deadline", default=float("inf"))


class SlowTemplateError(InputError):
    """Unlike after a refusal, there is no point in trying the conversation in another form."""


class _Sandbox(ImmutableSandboxedEnvironment):
    """Looks at the clock whenever a template calls something or looks into a message."""

    def call(self, /, *arguments: Any, **keywords: Any) -> Any:
        _check_deadline()
        return super().call(*arguments, **keywords)

    def getattr(self, obj: Any, attribute: str) -> Any:
        _check_deadline()
        return super().getattr(obj, attribute)

    def getitem(self, obj: Any, argument: Any) -> Any:
        _check_deadline()
        return super().getitem(obj, argument)


def _check_deadline() -> None:
    if time.thread_time() > _deadline.get():
        raise TimeoutError


class Template:
    def __init__(self, source: str, name: str, fault: type[VlmhostError]) -> None:
        """`name` begins a sentence, and `fault` is raised for whatever is wrong with `source`."""
        self._name = name
        self._fault = fault
        sandbox = _Sandbox(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        sandbox.filters["tojson"] = _to_json
        sandbox.globals.update(raise_exception=self._refuse, strftime_now=time.strftime)
        source = _GENERATION_TAG.sub(lambda tag: f"{tag[1]}{tag[2] or ''}with{tag[3]}", source)
        try:
            self._compiled = sandbox.from_string(source)
        except TemplateSyntaxError as error:
            raise self.failure(f"has a mistake in line {error.lineno} ({error.message})") from error

    def render(self, /, **variables: object) -> str:
        earlier = _deadline.set(time.thread_time() + _CPU_SECONDS)
        try:
            return self._compiled.render(variables)
        except TimeoutError:
            reason = f"it takes over {_CPU_SECONDS} seconds to write it out"
            raise SlowTemplateError(self._refusal(reason)) from None
        except (TemplateError, TypeError, ValueError, ArithmeticError, RecursionError) as error:
            raise self.failure(f"failed ({error})") from error
        finally:
            _deadline.reset(earlier)

    def failure(self, cause: str) -> VlmhostError:
        return self._fault(f"{self._name} {cause}. Give a working one with --chat-template FILE.")

    def _refuse(self, reason: str) -> NoReturn:
        raise InputError(self._refusal(reason))

    def _refusal(self, reason: str) -> str:
        return (
            f"{self._name} does not take this conversation: {str(reason).rstrip('.')}. "
            "Change the conversation, or give another template with --chat-template FILE."
        )


def _to_json(value: object, **options: Any) -> str:
    """Unlike jinja's filter, this leaves HTML and other scripts as they are."""
    return json.dumps(value, **{"ensure_ascii": False, **options})
