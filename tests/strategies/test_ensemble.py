import random
from collections import Counter

import pytest
from oracle import numbering

import assay
from assay import create_ensemble_engine, solve
from assay.strategies.branching import SearchCall, Thompson, scaled


def shares(choose, trials, *more):
    chance = random.Random(0)
    return Counter(getattr(Thompson(chance), choose)(trials, *more) for _ in range(1000))


def trial(reward, parent=None, model="a"):
    return SearchCall(model, parent, "text", reward, reward)


def test_the_search_goes_deeper_where_refining_has_paid_and_wider_where_it_has_not():
    paid = shares("choose_parent", [trial(0.1), trial(0.1), trial(0.9, 1), trial(0.9, 1)])
    assert paid[None] < 100
    assert paid[0] < paid[1]
    unpaid = shares("choose_parent", [trial(0.9), trial(0.9), trial(0.1, 0), trial(0.1, 1)])
    assert unpaid[None] > 900


def test_every_model_is_tried_and_then_the_better_one_more_often():
    assert shares("choose_model", [trial(1)], ["a", "b"]) == {"b": 1000}
    chosen = shares("choose_model", [trial(0.3), trial(0.7, model="b")] * 3, ["a", "b"])
    assert 700 < chosen["b"] < 950


def test_any_scale_of_score_becomes_a_reward():
    assert scaled([-10, -5, None], goal=0) == [0, 0.5, 0]
    assert scaled([20, 50], goal=100) == [0.2, 0.5]


class Chain:
    """Always refines the latest answer, with the last model."""

    def choose_parent(self, trials):
        return len(trials) - 1 if trials else None

    def choose_model(self, trials, models):
        return models[-1]


async def test_a_policy_replaces_both_choices_and_the_goal_ends_the_search():
    async def score(answer):
        return 10 * int(answer[-1]), "Go higher."

    models = [numbering("a"), numbering("b")]
    result = await create_ensemble_engine("q", score, models, solved_score=30, policy=Chain()).run()
    assert result == {
        "final_answer": "b3",
        "passed": True,
        "attempts": 3,
        "best_score": 30,
        "history": [
            {"call": call, "action": action, "model": "b", "score": 10 * call}
            for call, action in enumerate(["new", "refine", "refine"], 1)
        ],
    }
    prompt = models[1].requests[-1].prompt
    assert all(words in prompt for words in ("b2", "scored 20", "goal is 30", "Go higher."))


async def test_an_unsolved_search_gives_its_best_and_not_its_last():
    engine = create_ensemble_engine("q", lambda a: 0.5 * (a == "m2"), [numbering()], max_calls=4)
    result = await engine.run()
    assert [result[key] for key in ("final_answer", "passed", "attempts")] == ["m2", False, 4]


async def test_with_no_scorer_the_verifier_leads_and_with_neither_the_judge():
    checked = await solve(
        "q", strategy="ensemble", models=numbering(), verifier=lambda a: a == "m3"
    )
    assert (checked.answer, checked.status, checked.usage.calls) == ("m3", "verified", 3)
    judged = await solve("q", strategy="ensemble", models=numbering(scores=[4, 10]))
    assert (judged.answer, judged.status, judged.stop_reason) == ("m2", "answered", "solved")


async def test_with_no_seed_a_resume_still_takes_the_same_turns():
    options = {"strategy": "ensemble:max_calls=20", "scorer": lambda answer: 0.5}
    first = await solve("q", models=[numbering("a"), numbering("b")], **options)
    again = await solve(
        "q", models=[numbering("a"), numbering("b")], resume_run_id=first.run_id, **options
    )
    assert again == first


async def test_a_wrong_choice_or_score_is_the_users_error():
    class Lost(Chain):
        def choose_parent(self, trials):
            return 5

    with pytest.raises(assay.UsageError, match="chose the parent 5"):
        await create_ensemble_engine("q", len, [numbering()], policy=Lost()).run()
    with pytest.raises(assay.UsageError, match="returned a str"):
        await create_ensemble_engine("q", lambda answer: "good", [numbering()]).run()
