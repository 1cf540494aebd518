"""--fields, as a schema and a question."""

import jsonschema
import pytest

from vlmhost import InputError
from vlmhost.constraints.parse import parse_constraint


def parsed(fields, schema=None):
    return parse_constraint(None, schema, (), fields)


def test_each_type_allows_its_values_alone():
    schema = parsed("shop, due_date:date,total:Money,kg:number,n:integer,paid:boolean,by:cash|card")
    right = {
        "shop": "A",
        "due_date": None,
        "total": 9.5,
        "kg": 1,
        "n": 2,
        "paid": True,
        "by": "cash",
    }
    validator = jsonschema.Draft202012Validator(schema.document)
    assert validator.is_valid(right)
    for name, wrong in {"shop": 1, "total": "9", "n": 1.5, "paid": None, "by": "cheque"}.items():
        assert not validator.is_valid(right | {name: wrong})
    assert "shop, due date, total, kg, n, paid and by" in schema.question


def test_a_list_is_the_same_as_a_string():
    assert parsed(["shop", "total:money"]).document == parsed("shop,total:money").document


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        ("", "no name"),
        ("shop,,total", "no name"),
        ([], "from 1 to 100"),
        ("shop,shop:date", "given twice"),
        ("total:mony", "unknown type 'mony'. Use text, date, money"),
        ("total:", "unknown type"),
        ("by:cash|", "empty or a repeated choice"),
        ("a\x1b[2J", "one line"),
        ("receipt.json", "--schema"),
        ('{"type": "object"}', "--schema"),
        ({"shop": "text"}, "a string or a list"),
        (",".join(map(str, range(101))), "from 1 to 100"),
    ],
)
def test_a_mistake_is_explained(fields, complaint):
    with pytest.raises(InputError, match=complaint):
        parsed(fields)


def test_fields_exclude_a_schema():
    with pytest.raises(InputError, match="their own schema"):
        parsed("shop", {"type": "string"})
