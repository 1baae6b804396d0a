"""The audit of a matched batch, on simulated answers."""

import numpy as np
import pytest

from assay.batch.audit import Audit
from assay.batch.ranking import CheapGuess
from assay.batch.routing import Routing
from assay.tuning.goal import Goal


class Simulated:
    def __init__(self, answers, signals, differs, ratio=0.05):
        self.answers, self.signals, self.differs, self.ratio = answers, signals, differs, ratio
        self.asked = set()

    async def guesses(self, keys):
        self.asked.update(keys)
        return [CheapGuess(self.answers[at], self.signals[at]) for at in map(int, keys)]

    async def differ(self, keys):
        return [bool(self.differs[int(each)]) for each in keys]

    def cost_ratio(self):
        return self.ratio

    async def kept(self, seed=0, width=8):
        keys, goal = [*map(str, range(len(self.differs)))], Goal(match="m", min_agreement=0.9)
        found = await Routing(self, keys, goal, str(seed), width).rows_to_keep()
        return found and sorted(map(int, found))


@pytest.mark.parametrize("allowance", [0, 3, 100, 5000])
def test_the_disagreements_that_slip_through_are_seldom_over_the_allowance(allowance):
    rates = np.array(Audit.allowing(allowance, 0.9).rates)
    slipped = (np.random.default_rng(0).geometric(rates, (20_000, len(rates))) - 1).sum(1)
    assert 0.06 < (slipped > allowance).mean() < 0.08


@pytest.mark.parametrize("scores", ["tied", "backwards", "telling"])
async def test_the_promise_holds_whatever_the_scores(scores):
    numbers, missed = np.random.default_rng(1), 0
    differs = np.arange(200) < 50  # as in a file that is sorted by its answers
    for seed in range(100):
        slope = {"tied": 0, "backwards": 0.2, "telling": -0.5}[scores]
        signals = 1 + slope * differs + numbers.random(200) * bool(slope)
        kept = await Simulated(numbers.choice(["a", "b"], 200), signals, differs).kept(seed)
        missed += differs[kept or []].sum() > 20
    assert missed <= 14


async def test_a_label_that_the_cheap_model_overuses_is_trusted_last():
    numbers = np.random.default_rng(2)
    answers = numbers.choice(["yes", "no"], 1000)
    models = Simulated(
        answers, numbers.random(1000), (answers == "yes") & (numbers.random(1000) < 0.6)
    )
    kept = await models.kept()
    assert (answers[kept] == "no").sum() > 0.8 * (answers == "no").sum()
    assert await models.kept(width=1) == kept


@pytest.mark.parametrize(("wrong", "ratio"), [(1, 0.01), (0.5, 0.6), (0, 1.5)])
async def test_a_cheap_model_that_cannot_pay_for_itself_is_dropped_after_a_tenth(wrong, ratio):
    numbers = np.random.default_rng(3)
    models = Simulated(["a"] * 600, numbers.random(600), numbers.random(600) < wrong, ratio)
    assert (await models.kept(), len(models.asked)) == (None, 60)
