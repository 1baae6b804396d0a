import itertools
from dataclasses import replace

import pytest
from oracle import lookup, play, solver

from assay import Expert, feedback, solve, strategy
from assay.testing import ScriptedModel


def roster(size, script=play):
    return [ScriptedModel(script, name=f"m{n}") for n in range(size)]


@pytest.mark.parametrize(
    ("task", "size", "chosen", "why"),
    [
        ({"verifier": bool, "tools": [lookup], "kind": "math"}, 2, "repair", "a check"),
        ({"tools": [lookup], "kind": "math"}, 2, "agentic", "tools"),
        *(({"kind": k}, 2, "vote", "short answer") for k in ("math", "logic", "knowledge")),
        ({}, 2, "reflection", "roster"),
        ({}, 1, "single", "no check"),
        ({"kind": "code"}, 2, "single", "no check"),
    ],
)
async def test_it_chooses_by_what_the_task_has_and_says_why(task, size, chosen, why):
    outcome = await solve("q", models=roster(size), seed=1, **task)
    assert outcome.details["auto"]["strategy"] == chosen
    assert why in outcome.details["auto"]["reason"]
    assert outcome.usage.calls <= 12


async def test_a_close_vote_of_long_answers_stops_at_12_calls():
    answers = itertools.cycle(
        f"Answer: it is {each} by far, as all agree" for each in ("red", "blue", "tan")
    )
    outcome = await solve("q", kind="knowledge", models=ScriptedModel(answers))
    assert outcome.usage.calls == 12


async def test_labels_shift_the_choice_on_their_type_alone():
    async def chosen(kind="math", **how):
        return (await solve("q", kind=kind, models=roster(1), **how)).details["auto"]

    for name, correct in [("auto", False), ("single", True)] * 6:
        model = ScriptedModel("Answer: 1")
        outcome = await solve("q", kind="math", strategy=name, models=model, memory=False)
        await feedback(outcome.run_id, correct=correct)
    found = await chosen()
    assert (found["strategy"], "single 6 of 6, vote 0 of 6" in found["reason"]) == ("single", True)
    assert (await chosen("logic"))["strategy"] == (await chosen(memory=False))["strategy"] == "vote"


async def test_with_memory_it_finds_that_sampling_beats_repair_and_a_resume_keeps_its_choice():
    """This model fails first, is anchored by any feedback, and passes on a plain new sample."""

    async def ask(n, **how):
        def reply(request):
            return "good" if request.prompt == f"q{n}" and request.temperature else "bad"

        model = ScriptedModel(reply)
        return await solve(f"q{n}", models=model, verifier=lambda a: a == "good", seed=n, **how)

    outcomes = [await ask(n, memory=True) for n in range(25)]
    choices = [each.details["auto"]["strategy"] for each in outcomes]
    assert choices[:5] == ["repair"] * 5
    assert choices[-10:].count("best-of") >= 9
    early = await ask(0, memory=True, resume_run_id=outcomes[0].run_id)
    assert early.details["auto"] == outcomes[0].details["auto"]


@pytest.mark.parametrize(
    ("worked", "answer", "reason", "calls"),
    [
        ([126], "126", "confirmed", 2),
        ([120, 126], "126", "confirmed", 4),
        ([1, 2, 3, 4, 5], "1", "max_rounds", 6),
        (["Answer: x + 1", "Answer: x + 2", "Answer: x + 2"], "x + 2", "repeated", 3),
        ([f"Answer: x + {n}" for n in range(1, 9)], "x + 1", "max_rounds", 4),
    ],
)
async def test_an_embedded_model_gets_the_panel_without_opinions(worked, answer, reason, calls):
    model, experts = solver(worked, [126], "local:small"), [Expert("cook", "You cook.")]
    outcome = await solve("q", kind="math", models=model, experts=experts)
    assert outcome.details["auto"]["strategy"] == "panel"
    assert (outcome.short_answer, outcome.stop_reason) == (answer, reason)
    assert outcome.usage.calls == calls


async def test_what_began_with_the_first_revision_still_votes():
    async def earlier(task):
        return await strategy("auto")(replace(task, _revision=1))

    model = solver([126], [126], "local:small")
    outcome = await solve("q", kind="math", strategy=earlier, models=model)
    assert outcome.details["auto"]["strategy"] == "vote"
