"""Errors in the form that the API's clients expect."""

from dataclasses import dataclass
from typing import Any

from vlmhost.base.errors import ContextError, DeviceError, InputError, explain


@dataclass
class ApiError(Exception):
    status: int
    message: str
    code: str | None = None
    param: str | None = None

    @classmethod
    def of(cls, error: Exception) -> "ApiError":
        if isinstance(error, ApiError):
            return error
        if isinstance(error, ContextError):
            return cls(400, str(error), "context_length_exceeded", "messages")
        if isinstance(error, InputError):
            return cls(400, str(error))
        if isinstance(error, DeviceError):
            return cls(503, str(error), "device_unavailable")
        return cls(500, explain(error))

    def headers(self) -> dict[str, str]:
        if self.status == 408:
            return {"Connection": "close"}
        return {"Retry-After": "1"} if self.status in (429, 503) else {}

    def body(self) -> dict[str, Any]:
        kind = "invalid_request_error" if self.status < 500 else "server_error"
        return {
            "error": {
                "message": self.message,
                "type": "rate_limit_error" if self.status == 429 else kind,
                "param": self.param,
                "code": self.code,
            }
        }
