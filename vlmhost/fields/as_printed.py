"""The schema that the model writes to: the user's, but with dates and amounts as they are printed.

A grammar that wants the year first turns 25/12/2018 into 2512-01-18, and one that wants a JSON
number ends 1.234,50 at its comma.
"""

import copy
from collections.abc import Iterator
from functools import lru_cache

from vlmhost.base.errors import InputError
from vlmhost.constraints.schema import Schema
from vlmhost.constraints.schema_normal import Node, alternatives, parts
from vlmhost.fields.amounts import CURRENCY_SIGN
from vlmhost.fields.leaves import types_of
from vlmhost.fields.roles import MONEY, Role, role_of

DATE_FORMATS = {"date", "date-time"}

_DATE = {"maxLength": 48}
_CURRENCY = f"(?:[A-Z]{{0,3}}{CURRENCY_SIGN}?|Rp|Rs|kr)"
_AMOUNT = {"pattern": f"^[-(]?{_CURRENCY} ?-?[0-9][0-9.,' ]{{0,24}}{_CURRENCY}[-)]?$"}
_OF_STRINGS = {"format", "pattern", "minLength", "maxLength"}


@lru_cache(maxsize=16)
def as_printed(schema: Schema, *, has_pictures: bool, is_document: bool) -> Schema:
    """The schema itself if nothing in it needs converting."""
    root = copy.deepcopy(schema.root)
    for node in parts(root):
        if node.get("format") in DATE_FORMATS and not is_listed(node):
            _replace_keywords(node, _DATE)
    for role, node in list(_numbers(root)) if has_pictures else ():
        is_money = role in MONEY or node.get("format") == "money"
        if is_money or (is_document and role != Role.JUDGEMENT):
            others = [
                each for each in types_of(node) if each not in ("number", "integer", "string")
            ]
            _replace_keywords(node, {"type": ["string", *others], **_AMOUNT})
    if root == schema.root:
        return schema
    try:
        return Schema(root)
    except InputError:  # another of its parts insists on a number
        return schema


def is_listed(node: Node) -> bool:
    return "enum" in node or "const" in node


def named_parts(root: Node) -> Iterator[tuple[Role, Node]]:
    """The schemas of single values, each with the role that its property's name gives it."""
    pending: list[tuple[tuple[str, ...], object]] = [((), root)]
    seen = set()
    while pending:
        keys, outer = pending.pop()
        for node in alternatives(root, [outer]):
            if (keys, id(node)) not in seen:
                seen.add((keys, id(node)))
                yield role_of(keys), node
                pending += [((*keys[-1:], k), v) for k, v in node.get("properties", {}).items()]
                inner = [node.get("items"), node.get("additionalProperties")]
                pending += [(keys, each) for each in (*inner, *node.get("prefixItems", ()))]


def _numbers(root: Node) -> Iterator[tuple[Role, Node]]:
    for role, node in named_parts(root):
        is_amount = "number" in types_of(node) or ("integer" in types_of(node) and role in MONEY)
        if is_amount and not is_listed(node) and "string" not in types_of(node):
            yield role, node


def _replace_keywords(node: Node, keywords: Node) -> None:
    for keyword in _OF_STRINGS:
        node.pop(keyword, None)
    node.update(keywords)
