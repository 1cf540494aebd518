"""What a schema lets one predict of its answer: the keys, in the order that the grammar forces."""

import itertools
import json
from collections.abc import Iterator

from vlmhost.constraints.schema_normal import Node, alternatives

_MAX_PARTS = 2000
_MAX_DEPTH = 6  # a schema may refer to itself


def outline(root: Node) -> list[str]:
    """The answer in pieces, between which its values stand. Models put a key on each line."""
    parts = itertools.islice(_parts(root, root, _MAX_DEPTH), _MAX_PARTS)
    return ["".join(run) for is_known, run in itertools.groupby(parts, bool) if is_known]


def _parts(root: Node, schema: object, depth: int) -> Iterator[str]:
    """An empty part is a value that is not known."""
    nodes = alternatives(root, [schema]) if depth else []
    stated = {keyword: value for node in reversed(nodes) for keyword, value in node.items()}
    values = [stated["const"]] if "const" in stated else stated.get("enum", ())
    if len(values) == 1:
        yield json.dumps(values[0], ensure_ascii=False)
    elif properties := stated.get("properties"):
        for index, (name, value) in enumerate(properties.items()):
            yield f"{',' if index else '{'}\n {json.dumps(name, ensure_ascii=False)}: "
            yield from _parts(root, value, depth - 1)
        yield "\n}"
    elif "items" in stated:
        yield "["
        yield from _parts(root, stated["items"], depth - 1)
        yield from ("", "]")
    elif "string" in stated.get("type", ()) or any(isinstance(each, str) for each in values):
        yield from ('"', "", '"')
    else:
        yield ""
