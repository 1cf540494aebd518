"""A BPE tokenizer as arrays, for the runner's text/tokenizer.cpp."""

import itertools
import json
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from vlmhost.convert.standalone import unicode
from vlmhost.convert.standalone.tables import InexpressibleError, Tables
from vlmhost.stream import BYTE_OF, spelling_of

Json = dict[str, Any]

_LETTERS = r"\p{L}"
_WITH_MARKS = r"[\p{L}\p{M}]"
_QWEN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)
# The runner's name for each, and what it is to take for a letter.
_PATTERNS = {
    _QWEN: ("qwen", _LETTERS),
    _QWEN.replace(r"|\p{N}|", r"|\p{N}{1,3}|"): ("llama3", _LETTERS),
    _QWEN.replace(r"?\p{L}+", f"?{_WITH_MARKS}+").replace(r"\s\p{L}", r"\s\p{L}\p{M}"): (
        "qwen",
        _WITH_MARKS,
    ),
}
_MARK = "\u2581"  # SentencePiece's space
_MARKED = {"type": "Replace", "pattern": {"String": " "}, "content": _MARK}
_PREPENDED = {"type": "Prepend", "prepend": _MARK}
_PREFIXES = {"never": "never", "first": "first", "always": "missing"}  # by Metaspace's names


def tables_of(tokenizer: Tokenizer) -> Tables:
    stated = json.loads(tokenizer.to_str())
    model = stated["model"]
    changes = (
        model.get(key) for key in ("dropout", "continuing_subword_prefix", "end_of_word_suffix")
    )
    if model["type"] != "BPE" or any(changes):
        raise InexpressibleError("its tokenizer is not a plain BPE")
    normalising = _steps(stated["normalizer"], "normalizers")
    cutting = _steps(stated["pre_tokenizer"], "pretokenizers")
    kind = _sentencepiece if model.get("byte_fallback") else _byte_level
    tables = kind(model, normalising, cutting) | unicode.cases()

    ids = model["vocab"]
    merges = {
        (ids[left], ids[right]): (rank, ids[left + right])
        for rank, (left, right) in enumerate(model["merges"])
    }
    tables.add_rows("text.merges", sorted((*pair, *made) for pair, made in merges.items()))
    _add_spellings(tables, tokenizer, stated)
    _add_added(tables, tokenizer, stated["added_tokens"], is_normalised=bool(normalising))
    return tables


def _steps(stated: Json | None, key: str) -> list[Json]:
    return [] if stated is None else stated.get(key, [stated])


def _byte_level(model: Json, normalising: list[Json], cutting: list[Json]) -> Tables:
    has_digits_apart = cutting[:1] == [{"type": "Digits", "individual_digits": True}]
    match cutting[has_digits_apart:]:
        case [{"type": "ByteLevel", "add_prefix_space": False, "use_regex": True}]:
            pattern, letters = "gpt2", _LETTERS
        case [
            {"type": "Split", "pattern": {"Regex": regex}, "behavior": "Isolated", "invert": False},
            {"type": "ByteLevel", "add_prefix_space": False, "use_regex": False},
        ] if regex in _PATTERNS:
            pattern, letters = _PATTERNS[regex]
        case _:
            raise InexpressibleError("its tokenizer cuts text into words in an unknown way")
    if normalising not in ([], [{"type": "NFC"}]):
        raise InexpressibleError("its tokenizer normalises text in another way than NFC")

    ids = {byte: model["vocab"].get(character, -1) for character, byte in BYTE_OF.items()}
    if model.get("unk_token") and -1 in ids.values():
        raise InexpressibleError("its tokenizer has no token for some bytes")
    tables = unicode.classes(letters, with_digits=has_digits_apart) | Tables(
        {
            "text.pattern": pattern,
            "text.digits_apart": int(has_digits_apart),
            "text.nfc": len(normalising),
            "text.space_prefix": "never",
        }
    )
    tables.add_rows("text.bytes", ([ids[byte]] for byte in range(256)))
    return tables | unicode.nfc() if normalising else tables


def _sentencepiece(model: Json, normalising: list[Json], cutting: list[Json]) -> Tables:
    match cutting:
        case [] if normalising in ([_MARKED], [_PREPENDED, _MARKED]):
            prefix = "always" if _PREPENDED in normalising else "never"
        case [{"type": "Metaspace", "replacement": mark, "split": False} as step] if (
            mark == _MARK and not normalising
        ):
            prefix = _PREFIXES[step["prepend_scheme"]]
        case _:
            raise InexpressibleError("its tokenizer treats spaces in an unknown way")
    ids = model["vocab"]
    byte_ids = [ids.get(f"<0x{byte:02X}>") for byte in range(256)]
    if None in byte_ids or model.get("ignore_merges"):
        raise InexpressibleError("its tokenizer is not of SentencePiece's usual kind")
    tables = unicode.classes(_LETTERS, with_digits=False) | Tables({"text.space_prefix": prefix})
    tables.add_rows("text.bytes", ([id] for id in byte_ids))
    tables.add_rows("text.characters", sorted((ord(t), id) for t, id in ids.items() if len(t) == 1))
    return tables


def _add_spellings(tables: Tables, tokenizer: Tokenizer, stated: Json) -> None:
    ids = stated["model"]["vocab"]
    special = {token["id"] for token in stated["added_tokens"] if token["special"]}
    count = 1 + max(*ids.values(), *(token["id"] for token in stated["added_tokens"]))
    spellings = list(map(spelling_of(tokenizer, special_tokens=True), range(count)))
    spans = itertools.pairwise(itertools.accumulate(map(len, spellings), initial=0))
    tables.tensors["text.spellings"] = np.frombuffer(b"".join(spellings), np.int8)
    tables.add_rows("text.tokens", ((*span, id in special) for id, span in enumerate(spans)))
    if stated["model"].get("ignore_merges"):
        words = sorted(set(ids.values()) - special, key=spellings.__getitem__)
        tables.add_rows("text.words", ([id] for id in words))


def _add_added(
    tables: Tables, tokenizer: Tokenizer, added: list[Json], *, is_normalised: bool
) -> None:
    """Those that are not special, and so are found in any text."""
    spell = spelling_of(tokenizer)
    for token in added:
        has_rules = token["single_word"] or (token["normalized"] and is_normalised)
        is_odd = not token["special"] and (
            has_rules or spell(token["id"]) != token["content"].encode()
        )
        if is_odd or token["lstrip"] or token["rstrip"]:
            raise InexpressibleError(f"its token {token['content']!a} has rules of its own")
    plain = (token for token in added if not token["special"])
    longest_first = sorted(plain, key=lambda token: -len(token["content"]))
    tables.add_rows("text.added", ([token["id"]] for token in longest_first))
