"""Tuning on probabilities, the samples that it draws, and the frontier that it shows."""

import json
from pathlib import Path

import pytest
from quiz import PARITY, knowing, labelled, luck, number_in, questions, rating, spelled

from assay import UsageError, solve, solve_many, tune
from assay.testing import ScriptedModel

ONCE = {"labels": PARITY, "samples": 1, "max_error": 0.1}


async def test_one_call_a_row_is_enough_to_abstain():
    model = rating("m", unsure=0.5)
    found = await tune(labelled(150), models=model, **ONCE)
    assert (found.chosen_on, found.tested_on, len(model.requests)) == (0, 150, 150)
    assert {(each.logprobs, each.temperature) for each in model.requests} == {(True, 0)}
    assert 0.4 < found.measured.coverage < 0.8
    found.policy.save("p.toml")

    live = await solve_many(labelled(150), policy="p.toml", models=model)
    answered = [(n, each) for n, each in enumerate(live) if each.status == "answered"]
    wrong = sum(each.value != PARITY[n % 2] for n, each in answered)
    assert (len(answered), wrong) == (found.measured.answered, found.measured.wrong)
    assert {(it.status, it.answered_by) for it in live} == {("answered", "m"), ("abstained", None)}
    assert (live.usage.calls, all(each.calibrated for each in live)) == (150, True)
    assert live[0].history[0].logprobs is None

    silent = ScriptedModel('{"label": "odd"}', name="m")
    assert (await solve("Item 1?", policy="p.toml", models=silent)).status == "abstained"


async def test_a_model_without_probabilities_is_named():
    found = await tune(questions(60), models=knowing("m"), kind="math", samples=1)
    assert found.stages == ["one call to m; answer"]
    assert "No log-probabilities of the answers came from m" in str(found)


async def test_a_record_abstains_by_the_probability_of_its_fields():
    def reply(request):
        n = number_in(request.prompt)
        size = {"0": 0.55, str(n): 0.45} if luck(n) < 0.3 else {str(n): 0.99}
        return spelled('{"kind": "', {"item": 0.9}, '", "size": ', size, "}")

    rows = [{**it, "answer": {"kind": "item", "size": it["answer"]}} for it in questions(80, 1)]
    schema = {"properties": {"kind": {"type": "string"}, "size": {"type": "integer"}}}
    found = await tune(rows, models=ScriptedModel(reply), schema=schema, samples=1, max_error=0.1)
    unsure = next(n for n in range(100, 200) if luck(n) < 0.3)
    outcome = await solve(f"Item {unsure}?", policy=found.policy)
    assert (found.measured.wrong, outcome.status) == (0, "abstained")
    assert outcome.fields == pytest.approx({"kind": 0.9, "size": 0.55})


async def test_a_model_that_no_policy_needs_is_asked_only_while_choosing():
    cheap, dear = knowing("cheap"), knowing("dear", price=50)
    found = await tune(
        questions(80), models=[cheap, dear], kind="math", min_accuracy=0.8, samples=4
    )
    assert (len(cheap.requests), len(dear.requests)) == (20 * 4 + 60, 20 * 4)
    assert [each.questions for each in found.baselines] == [60, 20]
    assert "one call to dear (on the 20 that chose)" in str(found)


async def test_any_certified_policy_of_the_frontier_can_be_taken_for_nothing():
    models = [rating("cheap", 0.5), rating("dear", 0.05, price=20)]
    found = await tune(labelled(240), models=models, **ONCE)
    assert found.policy.models == ["cheap", "dear"]
    cheapest, *_ = certified = [each for each in found.frontier if each.number]
    assert (cheapest.status, cheapest.measured.calls) == ("certified", 1)
    assert [it.measured.usd for it in certified] == sorted(it.measured.usd for it in certified)
    found.write_report("r.html")
    for report in (str(found), Path("r.html").read_text()):
        for words in ("at most 10% of them wrong", "frontier", "--take", "--policy policy.toml"):
            assert words in report

    how = ONCE | {"models": models, "resume_run_id": found.run_id}
    other = await tune(labelled(240), take=1, **how)
    assert (other.policy.models, other.usage.calls) == (["cheap"], found.usage.calls)
    assert [it.measured for it in other.frontier] == [it.measured for it in found.frontier]
    assert json.loads(json.dumps(other.to_dict()))["frontier"][0]["status"] == "taken"
    with pytest.raises(UsageError, match=f"has {len(certified)} that can be promised"):
        await tune(labelled(240), take=len(certified) + 1, **how)


async def test_the_least_number_of_questions_is_enough_for_a_perfect_model():
    assert (await tune(questions(55), models=knowing("m"), kind="math", samples=4)).certified
