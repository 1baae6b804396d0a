import pytest

from assay import UsageError
from assay.core.schema import Mismatch, Schema

OBJECT = Schema({"type": "object", "required": ["a"]})


@pytest.mark.parametrize(
    ("reply", "value"),
    [
        ('As in [1], it is {"a": 1}. Done.', 1),
        ('```json\n{"a": 1,}\n```', 1),
        ("{'a': True}", True),
        (r'{"a": "\d+"}', r"\d+"),
        ('{"a": "```json\\n{}\\n```"}', "```json\n{}\n```"),
        ('{"a": "x {", }', "x {"),
    ],
)
def test_json_is_found_and_mended(reply, value):
    assert OBJECT.parse(reply)[0] == {"a": value}


@pytest.mark.parametrize(
    "reply",
    ["I cannot say.", '{"a": "cut', '{"a": [{"b": 1}, {"b"', '{"b": 1}', "[" * 10**5 + "]" * 10**5],
    ids=lambda reply: reply[:20],
)
def test_prose_and_fragments_are_no_match(reply):
    with pytest.raises(Mismatch):
        OBJECT.parse(reply)


def test_nan_is_not_a_number():
    with pytest.raises(Mismatch):
        Schema({"type": "number", "maximum": 1}).parse("NaN")


@pytest.mark.parametrize("reference", ["#/$defs/missing", "other.json"])
def test_a_reference_to_nothing_is_refused_up_front(reference):
    with pytest.raises(UsageError, match="does not contain"):
        Schema({"properties": {"a": {"$ref": reference}}})


def test_a_recursive_schema_works():
    tree = Schema({"type": "array", "items": {"$ref": "#"}})
    assert tree.parse("[[], [[]]]")[0] == [[], [[]]]
