"""A second route in a vote, in tuning, and in a comparison from one draft."""

import re

import pytest
from oracle import solver

from assay import Policy, UsageError, compare, solve, tune
from assay.testing import ScriptedModel


async def vote(model, more="", **options):
    return await solve("7 x 18?", strategy=f"vote:route=calculation{more}", models=model, **options)


async def test_a_vote_stops_when_two_routes_agree_and_goes_on_when_they_do_not():
    agreed = await vote(solver([126], [126]))
    assert (agreed.usage.calls, agreed.confidence, agreed.answer) == (2, 1, "Answer: 126")
    mended = await vote(solver([120, 126], [126]))
    assert (mended.short_answer, mended.usage.calls) == ("126", 5)


async def test_a_second_route_with_no_result_is_no_agreement():
    assert (await vote(solver([126], ["No."]), ",n=2")).confidence == 0.5
    with pytest.raises(UsageError, match="short answer"):
        await vote(solver([126], [126]), labels=["a", "b"])


def sure_but_often_wrong(request):
    """Its worked answers share one mistake, which no number of samples reveals."""
    number = int(re.search(r"Double (\d+)", request.prompt)[1])
    if "Print only" in request.prompt:
        return f"print({number} * 2)"
    return f"Answer: {2 * number + (number % 4 == 0)}"


async def test_tuning_with_a_second_route_certifies_what_samples_cannot():
    rows = [{"question": f"Double {n}.", "answer": 2 * n} for n in range(1, 121)]
    how = {"models": ScriptedModel(sure_but_often_wrong), "kind": "math"}
    assert not (await tune(rows, max_error=0.1, samples=2, **how)).certified
    (await tune(rows, max_error=0.1, samples=2, route="calculation", **how)).policy.save("p.toml")
    outcomes = [
        await solve(f"Double {n}.", policy=Policy.load("p.toml"), **how) for n in (201, 204)
    ]
    assert [(it.status, it.usage.calls) for it in outcomes] == [("answered", 2), ("abstained", 2)]


async def test_arms_with_the_same_draft_start_from_one_call_and_are_charged_for_it():
    drafts = iter(range(1000, 2000))

    def reply(request):
        if "Print only" in request.prompt:
            return "print(7)"
        return f"Answer: {7 if 'misread' in request.prompt else next(drafts)}"

    model, rows = ScriptedModel(reply), [{"question": f"Item {n}?", "answer": 7} for n in range(3)]
    how = {"models": model, "kind": "math", "same_draft": True}
    found = await compare(rows, ["panel"], **how)
    panel, one, matched = found.arms
    assert (panel.usage.calls, one.usage.calls, panel.overall.fixed) == (12, 3, 3)
    assert len(model.requests) == found.usage.calls == 12 + matched.usage.calls - 3
    for question in found.questions:  # every sample differs, so the vote keeps its first
        assert question.answers[1].answer == question.answers[2].answer
    again = await compare(rows, ["panel"], resume_run_id=found.run_id, **how)
    assert len(model.requests) == found.usage.calls
    assert again.comparisons == found.comparisons
