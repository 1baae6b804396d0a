import math
import random
from collections import Counter

import pytest

from assay.confidence.entropy import confidence, entropy
from assay.confidence.stopping import Tally, beta, next_draw
from assay.strategies.vote import stop_rule


def test_entropy_runs_from_agreement_to_scatter():
    assert (entropy([7]), entropy([1] * 5)) == (0, pytest.approx(math.log(5)))
    assert (confidence([3], 3), confidence([6, 6], 6), confidence([1], 1)) == (1, 0.5, None)


@pytest.mark.parametrize(
    ("first", "second", "chance"), [(3, 0, 15 / 16), (6, 1, 247 / 256), (2, 2, 0.5)]
)
def test_the_beta_rule_is_the_tail_of_a_beta_distribution(first, second, chance):
    tally = Tally(first, second, first + second, 40)
    assert (beta(tally, chance), beta(tally, chance + 1e-9)) == (True, False)


@pytest.mark.parametrize(
    ("first", "second", "drawn", "stops"),
    [
        (2, 0, 2, False),
        (3, 0, 3, True),
        (7, 5, 12, False),
        (8, 6, 14, True),
        (12, 11, 23, False),
        (1, 1, 8, True),
    ],
)
def test_the_default_rule_asks_for_less_of_a_lead_in_a_long_race(first, second, drawn, stops):
    assert stop_rule("closing")(Tally(first, second, drawn, 24)) == stops


@pytest.mark.parametrize("name", ["closing", "lead", "beta", "fixed"])
def test_drawing_in_batches_stops_exactly_where_drawing_singly_would(name):
    rule, chance = stop_rule(name), random.Random(0)
    for _ in range(500):
        limit, kinds = chance.randint(1, 30), chance.choice([2, 3, 30])
        samples = [chance.randrange(kinds + 1) for _ in range(limit)]  # 0 is no vote
        tallies = [
            Tally.of(list(Counter(filter(None, samples[:drawn])).values()), drawn, limit)
            for drawn in range(limit + 1)
        ]
        drawn = 0
        while count := next_draw(rule, tallies[drawn]):
            drawn += count
        assert drawn == next((each.drawn for each in tallies[1:] if rule(each)), limit)
