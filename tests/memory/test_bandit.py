import random
from collections import Counter

from assay.memory.bandit import Record, epsilon_greedy, thompson


def shares(choose):
    chance = random.Random(0)
    picked = Counter(name for _ in range(1000) for name in choose(chance))
    return {name: count / 1000 for name, count in picked.items()}


def test_epsilon_greedy_explores_at_its_rate():
    records = {"good": Record(10, 9), "poor": Record(10, 1)}
    assert 0.07 < shares(lambda chance: epsilon_greedy(records, 1, 0.2, chance))["poor"] < 0.13


def test_of_two_that_succeed_alike_the_cheaper_is_preferred():
    records = {"terse": Record(400, 200, 40_000), "wordy": Record(400, 200, 400_000)}
    assert shares(lambda chance: thompson(records, {}, 1, 0.05, chance))["terse"] > 0.95
    assert 0.4 < shares(lambda chance: thompson(records, {}, 1, 0, chance))["terse"] < 0.6


def test_other_types_give_a_start_that_this_types_record_overrules():
    elsewhere = {"a": Record(900, 900), "b": Record(900, 0)}
    cold = {"a": Record(), "b": Record()}
    warm = {"a": Record(40, 8), "b": Record(40, 32)}
    assert shares(lambda chance: thompson(cold, elsewhere, 1, 0, chance))["a"] > 0.8
    assert shares(lambda chance: thompson(warm, elsewhere, 1, 0, chance))["b"] > 0.9
