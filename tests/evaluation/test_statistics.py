import random
from math import comb

import numpy as np
import pytest

from assay.evaluation.statistics import decide, interval, questions_needed


def at_least(k, n, p):
    return sum(comb(n, i) * p**i * (1 - p) ** (n - i) for i in range(k, n + 1))


@pytest.mark.parametrize(("k", "n"), [(1, 2), (1, 10), (9, 10), (12, 30), (100, 200), (3, 1000)])
def test_on_right_or_wrong_it_is_clopper_and_pearsons(k, n):
    low, high = interval([1] * k + [0] * (n - k), 0, 1)
    assert at_least(k, n, low) == pytest.approx(0.025, abs=1e-4)
    assert at_least(n - k, n, 1 - high) == pytest.approx(0.025, abs=1e-4)


def test_it_does_not_collapse_at_the_ends():
    assert interval([1] * 10, 0, 1) == pytest.approx((0.025**0.1, 1), abs=1e-5)
    assert interval([0] * 10, 0, 1) == pytest.approx((0, 1 - 0.025**0.1), abs=1e-5)
    assert interval([], 0, 1) == (0, 1)
    assert decide(interval([0] * 10, -1, 1), 0.05) == "undecided"
    assert decide(interval([0] * 100, -1, 1), 0.05) == "equivalent"


def test_a_winner_is_named_just_when_the_sign_test_rejects():
    for wins in range(16):
        for losses in range(min(wins, 4) + 1):
            values = [1] * wins + [-1] * losses + [0] * (30 - wins - losses)
            rejects = at_least(wins, wins + losses, 0.5) < 0.025
            assert (decide(interval(values, -1, 1), 0.05) == "better") == rejects
            assert (decide(interval([-v for v in values], -1, 1), 0.05) == "worse") == rejects


def test_on_fractions_it_agrees_with_drawing_the_weights():
    chance = random.Random(1)
    values = [round(chance.random(), 2) for _ in range(12)]
    weights = np.random.default_rng(1).dirichlet(np.ones(13), 200_000)
    drawn = np.quantile(weights @ [*values, 0], 0.025), np.quantile(weights @ [*values, 1], 0.975)
    assert interval(values, 0, 1) == pytest.approx(drawn, abs=0.003)


def test_the_questions_needed_would_decide():
    values = [1, 1, 1, -1, *[0] * 6]
    needed = questions_needed(values, 0.05, 0.05)
    assert decide(interval(values * -(-needed // 10), -1, 1), 0.05) == "better"
    assert decide(interval(values * ((needed - 1) // 10), -1, 1), 0.05) == "undecided"
    assert questions_needed([1, -1], 0, 0.05) is None
