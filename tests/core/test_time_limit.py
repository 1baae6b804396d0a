import json
import re

import pytest

from assay import verifiers
from assay.core.schema import Mismatch, Schema

SLOW, TEXT = "^(a+)+$", "a" * 60 + "!"
OF_NAMES = {"patternProperties": {SLOW: {"type": "string"}}}


@pytest.mark.parametrize(
    ("shape", "value"),
    [
        ({"type": "string", "not": {"pattern": SLOW}}, TEXT),
        ({"unevaluatedProperties": False, "allOf": [OF_NAMES]}, {TEXT: 1}),
    ],
)
def test_a_pattern_that_takes_too_long_is_no_pass_even_where_a_mismatch_would_be(shape, value):
    for _ in range(2):
        with pytest.raises(Mismatch, match="took too long"):
            Schema(shape).parse(json.dumps(value))


def test_other_replies_are_read_as_without_a_limit():
    schema = Schema({"properties": {"area": {"pattern": r"^\w+$"}}, "required": ["area"]})
    assert schema.parse('Here: {"area": "m²",}') == ({"area": "m²"}, '{"area": "m²"}')
    with pytest.raises(Mismatch, match=r"\$.area: 'a b' does not match"):
        schema.parse('{"area": "a b"}')


async def test_a_check_by_regular_expression_has_the_limit_and_keeps_its_meaning():
    verdict = await verifiers.regex(SLOW).check(TEXT)
    assert (verdict.passed, "took too long" in verdict.feedback) == (False, True)
    assert not (await verifiers.regex("x{e}").check("hello")).passed
    assert (await verifiers.regex(re.compile("^OK$", re.IGNORECASE)).check("ok")).passed
