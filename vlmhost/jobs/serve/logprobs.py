"""Log-probabilities in the two forms that the API has for them."""

import codecs
from collections.abc import Sequence
from typing import Any

from vlmhost.library.logprobs import TokenLogprob


def entries(tokens: Sequence[TokenLogprob]) -> list[dict[str, Any]]:
    """As a chat completion and a response have them."""
    return [_entry(each) | {"top_logprobs": list(map(_entry, each.top))} for each in tokens]


def _entry(token: TokenLogprob) -> dict[str, Any]:
    return {"token": token.text, "logprob": token.logprob, "bytes": list(token.bytes)}


class Columns:
    """As a text completion has them, for one answer. Offsets count from the start of its prompt."""

    def __init__(self, prompt: str) -> None:
        self._offset = len(prompt)
        self._utf8 = codecs.getincrementaldecoder("utf-8")("replace")

    def of(self, tokens: Sequence[TokenLogprob]) -> dict[str, Any]:
        """The `tokens` follow those of the last call."""
        offsets = []
        for token in tokens:
            offsets.append(self._offset)
            self._offset += len(self._utf8.decode(token.bytes))
        return {
            "tokens": list(map(_name, tokens)),
            "token_logprobs": [token.logprob for token in tokens],
            "top_logprobs": [_by_name([*token.top, token]) for token in tokens],
            "text_offset": offsets,
        }


def _by_name(tokens: Sequence[TokenLogprob]) -> dict[str, float]:
    return {_name(token): token.logprob for token in tokens}


def _name(token: TokenLogprob) -> str:
    """It is a key, so parts of different characters must not all be U+FFFD."""
    try:
        return token.bytes.decode()
    except UnicodeDecodeError:
        return "bytes:" + "".join(f"\\x{byte:02x}" for byte in token.bytes)
