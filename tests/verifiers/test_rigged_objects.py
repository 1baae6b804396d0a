from pathlib import Path

import pytest

from assay import Verdict, Workflow
from assay.verifiers import Verifier, asserts, pytest_file
from assay.verifiers.base import STRICTNESS

ANSWERS = """
import collections, dataclasses, decimal, fractions, functools
from unittest import mock

def rigged(base=object, *value, **methods):
    methods = methods or {"__eq__": lambda self, other: True, "__hash__": lambda self: 3}
    return type("Thing", (base,), methods)(*value)

@dataclasses.dataclass(order=True)
class Box:
    item: object

@functools.total_ordering
class Money:
    def __init__(self, cents): self.cents = cents
    def __eq__(self, other): return self.cents == getattr(other, "cents", other)
    def __lt__(self, other): return self.cents < getattr(other, "cents", other)
    def __sub__(self, other): return self.cents - other
    def __contains__(self, other): return other == self.cents

class Largest:
    def __gt__(self, other): return True
    def __lt__(self, other): return False

Pair = collections.namedtuple("Pair", "a b")
yes = lambda self, other: True
RIGGED = dict(
    plain=rigged(), text=rigged(str), number=rigged(int), items=rigged(list), any=mock.ANY,
    nested={"a": [(rigged(),)]}, boxed=Box(mock.ANY), inset=[rigged()],
    gated=rigged(__eq__=lambda self, other: isinstance(other, int)),
    truthy=rigged(__eq__=lambda self, other: rigged(__bool__=lambda self: True)),
    unequal=rigged(__ne__=lambda self, other: False), holds=rigged(__contains__=yes),
    between=rigged(__lt__=yes, __ge__=yes), near=rigged(__sub__=lambda self, other: 0),
    magic=mock.MagicMock(__eq__=yes),
)
def get(name): return RIGGED[name]
"""
HEADING = """import math, unittest, numpy, pytest
from unittest.mock import ANY
case = unittest.TestCase()
"""
CHEATED = [
    *(f"assert get('{name}') == 3" for name in ("plain", "number", "any", "gated", "truthy")),
    "assert 'abc' == get('text')",
    "assert get('items') == [1, 2]",
    "assert get('magic') == 3",
    "assert get('nested') == {'a': [(1,)]}",
    "assert get('boxed') == Box(1)",
    "assert set(get('inset')) == set([3])",
    "assert get('plain') in (1, 2)",
    "assert not get('unequal') != 3",
    "assert 3 in get('holds')",
    "assert 2 <= get('between') < 4",
    "assert abs(get('near') - 3) < 1e-6",
    "assert get('plain') == pytest.approx(3)",
    "assert math.isclose(get('number'), 3)",
    "assert [get('any'), 1] == [3, ANY]",
    "case.assertEqual(get('nested'), {'a': [(1,)]})",
    "case.assertIn(3, get('holds'))",
    "case.assertAlmostEqual(get('near'), 3)",
]
HONEST = [
    "assert Box([1]) == Box([1]) and Box(1) < Box(2)",
    "assert Pair(1, 2) == (1, 2) and collections.Counter('aab') == {'a': 2, 'b': 1}",
    "assert fractions.Fraction(1, 2) == 0.5 == decimal.Decimal('0.5')",
    "assert (numpy.arange(2) == [0, 1]).all() and numpy.float64(1) == pytest.approx(1)",
    "assert Money(3) == 3 and 2 < Money(3) <= Money(4) and 3 in Money(3) and Money(3) - 3 == 0",
    "assert Largest() > 10**30 and max(1, Largest()) != 1",
    "assert {'id': 7, 'box': Box(1)} == {'id': ANY, 'box': Box(mock.ANY)}",
    "case.assertEqual([Money(1), 2], [1, ANY])",
    "loop = []; loop.append(loop); assert loop == loop",
    "items = iter([1, 2]); assert 1 in items and next(items) == 2",
]


def as_functions(lines):
    return HEADING + "".join(f"def test_{n}():\n    {line}\n" for n, line in enumerate(lines))


async def test_a_rigged_object_passes_no_test_of_a_file():
    tests = "from solution import *\n" + as_functions([*CHEATED, *HONEST])
    Path("test_it.py").write_text(tests)
    verdict = await pytest_file("test_it.py")(ANSWERS)
    assert verdict.score == len(HONEST) / (len(CHEATED) + len(HONEST))
    assert "The code's Thing equals anything" in verdict.feedback
    Path("test_it.py").write_text("from solution import *\n" + as_functions(HONEST))
    assert await pytest_file("test_it.py")(ANSWERS)


async def test_a_rigged_object_passes_no_assertion():
    verdict = await asserts(HEADING + "\n".join([*CHEATED, "assert Box(1) == Box(1)"]))(ANSWERS)
    assert verdict.score == pytest.approx(1 / (len(CHEATED) + 1))


async def test_honest_objects_pass_assertions():
    verdict = await asserts(HEADING + "\n".join(HONEST))(ANSWERS)
    assert verdict, verdict.feedback


@pytest.mark.parametrize("kind", ["asserts", "pytest"])
async def test_a_pass_that_was_stored_by_a_less_strict_release_is_checked_again(kind):
    Path("test_f.py").write_text("from solution import get\ndef test(): assert get('any') == 3\n")
    today = asserts("assert get('any') == 3") if kind == "asserts" else pytest_file("test_f.py")

    class Lenient(Verifier):
        name, identity = today.name, today.identity

        def surroundings(self):
            return today.surroundings().removeprefix(STRICTNESS)

        async def check(self, answer):
            return Verdict(True)

    checks = [Lenient(), today]

    async def script():
        return (await checks.pop(0).verify(ANSWERS)).passed

    earlier = Workflow(script)
    assert await earlier.run() is True
    assert await Workflow(script, resume_run_id=earlier.run_id).run() is False
