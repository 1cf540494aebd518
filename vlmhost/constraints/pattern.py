"""A regular expression that the whole of an answer must match."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from vlmhost.base.errors import ModelError
from vlmhost.constraints.masking import GrammarMatcher, masker_of
from vlmhost.protocol import Masker

if TYPE_CHECKING:
    from llguidance import LLMatcher

    from vlmhost.constraints.schema_guard import Vocabulary


@dataclass(frozen=True)
class Pattern:
    regex: str

    def masker(self, vocabulary: "Vocabulary") -> Masker:
        """The masks for one answer."""
        from llguidance import LLMatcher

        grammar = LLMatcher.grammar_from_regex(self.regex)
        matcher = partial(LLMatcher, vocabulary.tokenizer, grammar, log_level=0)
        return masker_of(lambda: GrammarMatcher(matcher(), _next_mask))


def _next_mask(matcher: "LLMatcher") -> bytes:
    bits = matcher.compute_bitmask()
    if matcher.is_error():
        cause = matcher.get_error().splitlines()[0]
        raise ModelError(f"The model's tokenizer cannot spell its answer ({cause}).")
    return bits
