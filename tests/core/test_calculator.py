import random
from fractions import Fraction

import pytest

from assay.core.calculator import NotArithmetic, calculate, written


@pytest.mark.parametrize(
    ("source", "result"),
    [
        ("a = 0.1\nb = a + 0.2\nprint(int(b * 10))", "3"),
        ("total = 7\ntotal -= 9\nprint(total)", "-2"),
        ("import math\nprint(math.ceil(7 / 2))", "4"),
        ("cost = 5 / 4\nprint(f'It costs ${cost:.2f}')", "1.25"),
        ("print('steps', 2)\nprint('Total:', sum([1, 2]) + max(3, 4))", "7"),
        ("x = 2 ** 10 // 3 % 100", "41"),
        ("print(round(2.5), end='')", "3"),
        ("print(round(1 / 3, 2))", "0.33"),
        ("100 / 3", "33.3333333333"),
        ("10 ** 30", "1" + "0" * 30),
        ("1 / 10 ** 12", "0.000000000001"),
        ("5 - 5", "0"),
    ],
)
def test_it_works_out_a_list_of_sums_exactly(source, result):
    assert written(calculate(source)) == result


@pytest.mark.parametrize(
    ("source", "why"),
    [
        ("open('made', 'w')", "more than arithmetic"),
        ("x = 1\nfor i in range(3):\n    x += 1", "line 2 is more"),
        ("print((1).__class__)", "more than arithmetic"),
        ("print(9 ** 9 ** 9)", "too large"),
        ("x = 9 ** 999\n" + "x *= x\n" * 50, "too large"),
        ("round(1, 10 ** 9)", "too large"),
        ("print(1e999)", "wrong arguments"),
        ("print(1 / 0)", "divides by zero"),
        ("print(x)", "before giving it a value"),
        ("x = 4\nprint(x, 2)", "not one number"),
        ("x = 4\nprint('It is impossible')", "not one number"),
        ("print([1] * 10 ** 9)", "list as a number"),
        ("It is not known yet, sorry!", "not valid Python"),
        ("1 + " * 20_000 + "1", "not valid Python"),
    ],
    ids=lambda each: each[:24],
)
def test_anything_else_is_refused_with_its_cause(source, why):
    with pytest.raises(NotArithmetic, match=why):
        calculate(source)


def test_it_agrees_with_python_on_random_sums():
    chance = random.Random(1)
    for _ in range(300):
        terms = [f"F({chance.randint(1, 99)}) {chance.choice('+-*/%')}" for _ in range(5)]
        source = " ".join([*terms, "F(7)"])
        assert calculate(source.replace("F", "")) == eval(source, {"F": Fraction})
