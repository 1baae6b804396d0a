import math
import random
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from quiz import spelled

from assay import Policy, Tokens, UsageError, solve
from assay.policy import calibration
from assay.policy.document import Document, Setup, Stage
from assay.policy.drift import Drift
from assay.testing import ScriptedModel
from assay.tuning import verdict
from assay.tuning.demand import wanted
from assay.tuning.goal import Goal, chance_of_at_most
from assay.tuning.lineup import Candidate, Lineup
from assay.tuning.pool import CALLS, NO_VOTE, TOKENS, Pool
from assay.tuning.replay import Replayer
from assay.tuning.search import certify, search
from assay.tuning.thresholds import admitting


def pool_of(groups, tokens=1, chances=None):
    """Group 0 is right."""
    spent = np.zeros((*groups.shape, 3))
    spent[..., CALLS], spent[..., TOKENS] = 1, tokens
    right = (groups == 0).astype(float)
    return Pool(tuple("abc"[: groups.shape[1]]), groups, right, spent, chances=chances)


def random_case(seed):
    chance, numbers = random.Random(seed), np.random.default_rng(seed)
    groups, tokens = numbers.integers(-1, 3, (1, 3, 8)), numbers.integers(1, 99, (1, 3, 8))
    stages = [
        Stage(
            models=tuple(chance.sample("abc", chance.randint(1, 3))),
            samples=chance.randint(1, 8),
            lead=chance.randint(1, 4),
            signal=chance.choice(["agreement", "probability"]),
            answer_at=chance.choice([0, 0.3, 0.5, 1]),
        )
        for _ in range(chance.randint(1, 3))
    ]
    return pool_of(groups, tokens, numbers.random(groups.shape)), stages


@pytest.mark.parametrize("seed", range(60))
async def test_a_replay_does_what_the_policy_does_live(seed):
    pool, stages = random_case(seed)

    def reply(group, chance, tokens):
        found = (
            spelled("I cannot say.")
            if group == NO_VOTE
            else spelled("Answer: ", {str(group): chance})
        )
        return replace(found, tokens=Tokens(0, int(tokens)))

    def model(at, name):
        drawn = pool.groups[0, at], pool.chances[0, at], pool.spent[0, at, :, TOKENS]
        return ScriptedModel(map(reply, *drawn), name=name)

    setup = Setup(tuned_with=("a", "b", "c"), kinds=("math",), temperature=0.8)
    policy = Policy(Document(stages=stages, setup=setup), "p", models=map(model, range(3), "abc"))
    live, played = await solve("q", policy=policy), Replayer(pool).play(stages)
    assert (live.usage.calls, live.usage.output_tokens) == tuple(played.spent[0, :2])
    assert (live.status == "answered") == played.answered(stages)[0]
    if played.agreement[0] != NO_VOTE:
        assert live.confidence == pytest.approx(played.agreement[0])
        assert (live.short_answer == "0") == played.right[0]


def test_just_the_samples_that_a_policy_would_draw_are_wanted():
    for pool, stages in map(random_case, range(200)):
        drawn = None
        more = Counter()
        while more != drawn:
            drawn = more
            known = np.arange(8) < np.array([drawn[each] for each in "abc"])[:, None]
            partial = replace(pool, groups=np.where(known, pool.groups, NO_VOTE))
            more = wanted(partial, drawn, [stages])
        whole, lazy = Replayer(pool).play(stages), Replayer(partial).play(stages)
        assert drawn.total() == whole.spent[0, CALLS]
        assert (lazy.agreement, lazy.right) == (whole.agreement, whole.right)


@pytest.mark.parametrize("share", [1, 0.2])
def test_the_test_uses_nearly_all_of_its_risk_and_no_more(share):
    goal, tried = Goal(max_error=0.05), 150
    risk = 0.95**tried + sum(
        math.comb(last - 1, failed - 1) * 0.05**failed * 0.95 ** (tried - failed)
        for failed in range(1, 12)
        for last in range(failed, tried + 1)
        if goal.passes(failed, tried, last, share)
    )
    assert 0.097 * share < risk <= 0.1 * share
    assert [goal.least_for(each) for each in (0, 1, 2)] == [45, 77, 105]


@pytest.mark.parametrize("ties", [False, True])
def test_a_ladder_spends_no_label_on_choosing_and_is_seldom_false(ties):
    """The error passes the limit of 10% where half of the questions are answered."""
    numbers, goal, coverages = np.random.default_rng(2), Goal(max_error=0.1), []
    for _ in range(200):
        doubt = numbers.random((400, 1, 1))
        chances = 1 - (np.floor(doubt * 20) / 20 if ties else doubt) * 1e-6
        finding = search(
            pool_of((numbers.random(doubt.shape) < 0.4 * doubt).astype(int), 1, chances), goal
        )
        assert finding.chosen_on == 0
        coverages.append((1 - finding.test.stages[0].answer_at) * 1e6 * finding.certified)
    assert sum(each > 0.5 for each in coverages) <= 28  # a tenth, and the noise of 200 tries
    assert np.mean(coverages) > 0.2


def test_votes_are_weighed_where_that_pays():
    """Of two models, one guesses on each question, and is a little less sure than the other."""
    numbers = np.random.default_rng(3)
    guesses = (numbers.integers(2, size=(400, 1)) == np.arange(2))[..., None]
    chances = np.where(guesses, 0.1, 0.2) + 0.7 * numbers.random((400, 1, 1))
    (stage,) = search(pool_of(guesses.astype(int), 1, chances), Goal()).test.stages
    assert (stage.signal, stage.samples, stage.answer_at) == ("probability", 2, 0)


def test_a_failed_line_does_not_lose_the_policies_of_the_other():
    groups = np.zeros((200, 2, 1), int)
    groups[::4, 0] = 1
    bad, good = (Candidate((Stage.one_call(each),)) for each in "ab")
    for lineup, passed in [
        (Lineup([bad, good], [], 2), [False, None]),
        (Lineup([bad], [good], 2), [False, True]),
        (Lineup([good], [bad], 2), [True, False]),
    ]:
        assert [it.passed for it in certify(lineup, [pool_of(groups)], 0, Goal()).tests] == passed


def test_thresholds_are_short_and_never_split_a_tie():
    signals = np.array([1, 1, 0.99999912, 0.9999871, 0.734, 0.734, 0.2, 0, NO_VOTE])
    assert admitting(signals, [1, 3, 5, 9]) == [1, 0.99999, 0.7, 0.2]


def test_when_every_policy_is_just_over_the_limit_few_are_certified():
    """Each model has its own blind spots, so some policy nearly always looks good enough."""
    numbers, goal, broken = np.random.default_rng(0), Goal(max_error=0.1), 0
    for _ in range(150):
        wrong = numbers.random((150, 3, 1)) < 0.105
        finding = search(pool_of(wrong.astype(int)), replace(goal, mean_tokens=1))
        broken += finding.certified
    assert 0 < broken <= 22  # a tenth, and the noise of 150 tries


def test_the_certifying_labels_have_no_say_in_the_choice():
    numbers, goal = np.random.default_rng(1), Goal(mean_tokens=6)
    groups = (numbers.random((200, 3, 4)) < np.array([0.1, 0.3, 0.5])[:, None]).astype(int)
    first = search(pool_of(groups), goal)
    groups[first.chosen_on :] = groups[first.chosen_on :, ::-1]
    second = search(pool_of(groups), goal)
    assert (first.test.stages, first.test.tried) == (second.test.stages, 200 - first.chosen_on)
    assert first.test.failed < second.test.failed


def test_the_binomial_arithmetic():
    assert chance_of_at_most(2, 10, 0.5) == pytest.approx(56 / 1024)
    strict = Goal(max_error=0.05, confidence_level=0.95)
    assert (strict.least_to_certify, strict.passes(0, 59), strict.passes(0, 58)) == (
        59,
        True,
        False,
    )
    assert (Goal().bound(0, 45), Goal().bound(10, 100), Goal().bound(0, 0)) == (0.05, 0.15, 1)
    assert not Goal().passes(0, 0)
    assert [Goal(max_error=each).least_questions for each in (0.1, 0.05, 0.01)] == [32, 55, 240]


@pytest.mark.parametrize(
    "goal",
    [
        {"max_error": 5},
        {"max_error": 0},
        {"max_error": float("nan")},
        {"min_accuracy": True},
        {"max_error": 0.1, "min_accuracy": 0.5},
        {"mean_tokens": -1},
        {"confidence_level": 0.1},
    ],
)
def test_a_senseless_goal_is_refused(goal):
    with pytest.raises(UsageError, match=next(iter(goal))):
        Goal(**goal)


def test_an_error_under_the_limit_that_is_not_shown_asks_for_enough_questions():
    groups = np.zeros((100, 1, 2), int)
    groups[::25] = 1
    pool, goal = pool_of(groups), Goal()
    finding = search(pool, goal)
    said = verdict.failed(goal, finding.test, pool, range(100), 100)
    assert "got 3 of 75 test questions wrong, which could be luck" in said
    assert "about 2,600 labelled questions" in said
    assert search(pool_of(np.tile(groups, (26, 1, 1))), goal).certified


def test_calibration_rises_with_agreement_and_is_never_certain():
    table = calibration.fit([(1, 9, 9), (1 / 3, 10, 7), (0.5, 9, 4), (0, 4, 0)])
    assert table == ((0, 0.1), (0.333, 0.575), (1, 0.95))
    assert [calibration.look_up(table, each) for each in (0.2, 1 / 3, 0.9, 1)] == [
        0.1,
        0.575,
        0.575,
        0.95,
    ]
    assert calibration.look_up(table[1:], 0) == 0.575


def test_drift_is_seldom_reported_at_the_limit_and_soon_after_a_change():
    chance, alarms = random.Random(0), Counter()
    for _ in range(200):
        steady = [chance.random() < 0.05 for _ in range(500)]
        alarms["steady"] += Drift.of(steady, 0.05).detected
        changed = [False] * 500 + [chance.random() < 0.4 for _ in range(50)]
        alarms["changed"] += Drift.of(changed, 0.05).detected
    assert alarms["steady"] <= 10
    assert alarms["changed"] >= 195  # though over all the labels the rate is still under 5%
