from typing import Literal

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


@pytest.mark.parametrize(
    ("shape", "reply"),
    [
        (list[str], "I cannot do that [sorry]."),
        (list[str], "- [ ] buy milk\n- [ ] eggs"),
        (list[int], "According to [1], the primes are 2, 3, 5."),
        (list[int], "[1,000, 2,000]"),
        (list[int], "[1, 2, 3, ...]"),
        (dict[str, float], '{"a": 3 + 4}'),
        (dict[str, int], '{"a": 3}\nFor another person it would be {"a": 0}'),
    ],
)
def test_a_value_is_never_guessed(shape, reply):
    with pytest.raises(Mismatch):
        Schema(shape).parse(reply)


@pytest.mark.parametrize(
    ("shape", "reply", "value"),
    [
        (list[int], "The primes are [2,3,5] (see [1]).", [2, 3, 5]),
        (Literal["pos", "neg"], "pos\n", "pos"),
        (bool, "True", True),
        (dict[str, str], '{"a": "two\nlines, ]"}', {"a": "two\nlines, ]"}),
    ],
)
def test_a_plain_meaning_needs_no_second_request(shape, reply, value):
    assert Schema(shape).parse(reply)[0] == value


def test_an_example_in_place_of_a_schema_is_refused():
    with pytest.raises(UsageError, match="no keyword"):
        Schema({"name": "string"})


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
