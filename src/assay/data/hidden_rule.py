"""Problems that only a tool can solve: find a secret rule by probing it."""

import random
from collections.abc import Callable

from assay.core.arguments import require_integer
from assay.core.tool import tool
from assay.data.question import Question

LARGEST_PROBE = 20
ASK = (
    "Machine {number} turns a whole number x into {shape}, where {letters} are secret whole "
    "numbers. It can be probed with any x from 0 to {largest}. What would it give for x = {target}?"
)
_SHAPES: list[tuple[str, str, Callable[[int, int, int, int], int]]] = [
    ("a*x + b", "a and b", lambda a, b, c, x: a * x + b),
    ("a*x*x + b*x + c", "a, b and c", lambda a, b, c, x: a * x * x + b * x + c),
    (
        "a*x + b if x is even, and a*x + c if it is odd",
        "a, b and c",
        lambda a, b, c, x: a * x + (c if x % 2 else b),
    ),
]


def hidden_rules(count: int = 200, seed: int = 0) -> list[Question]:
    """Questions that each bring a `probe` tool. Their text says nothing about the secret."""
    require_integer("count", count)
    return [_problem(number, random.Random(f"{seed}/{number}")) for number in range(1, count + 1)]


def _problem(number: int, chance: random.Random) -> Question:
    shape, letters, rule = _SHAPES[(number - 1) % len(_SHAPES)]
    secret = chance.randint(2, 30), chance.randint(1, 99), chance.randint(1, 99)
    target = chance.randint(LARGEST_PROBE + 10, 100)

    @tool(effect="read")
    def probe(x: int) -> int:
        """What the machine gives for x."""
        if not 0 <= x <= LARGEST_PROBE:
            raise ValueError(f"x must be from 0 to {LARGEST_PROBE}")
        return rule(*secret, x)

    text = ASK.format(
        number=number, shape=shape, letters=letters, largest=LARGEST_PROBE, target=target
    )
    return Question(text, str(rule(*secret, target)), id=number, kind="math", tools=(probe,))
