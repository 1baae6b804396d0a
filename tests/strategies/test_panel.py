import re

import pytest
from oracle import cast

from assay import Expert, UsageError, ask_expert, ask_student, solve
from assay.core.expert import EXPERTS
from assay.memory.knowledge import Parameters
from assay.testing import ScriptedModel

NAMES = {each.name for each in EXPERTS}


def rated(*pairs):
    return [f"Answer: {answer}\nConfidence: {percent}%" for answer, percent in pairs]


def students(model):
    return [each.prompt for each in model.requests if each.schema is None]


def decisions(outcome):
    return [each["decision"] for each in outcome.details["rounds"]]


async def panel(model, options="", **arguments):
    return await solve("q?", strategy=f"panel:{options}", models=model, memory=False, **arguments)


@pytest.mark.parametrize(
    ("error_rate", "confidence", "rounds"),
    [(1, 0, 10), (1, 0.7, 3), (1, 0.95, 2), (0.5, 0.1, 5), (0.01, 0, 2), (1, 1, 2)],
)
def test_the_rounds_follow_the_formula(error_rate, confidence, rounds):
    assert Parameters().rounds_allowed(error_rate, confidence) == rounds


async def test_a_round_is_three_views_an_insight_and_a_revision():
    model = cast(["41", "42"])
    outcome = await panel(model, verifier=lambda text: (text == "42", "too low"))
    assert [each.action for each in outcome.history] == [
        *("answer", "expert", "expert", "expert", "insight", "revise")
    ]
    assert (outcome.status, outcome.confidence, outcome.confidence_source) == (
        *("verified", 1, "verifier"),
    )
    assert all(part in students(model)[1] for part in ("41", "too low", "Carry the one."))
    first = outcome.details["rounds"][0]
    assert all(view["fields"] and view["tokens"] for view in first["views"])
    assert first["insight"]["correctness"] == "incorrect"


async def test_a_pass_ends_it_before_the_least_number_of_rounds():
    outcome = await panel(cast(["42"]), verifier=lambda text: True)
    assert (outcome.usage.calls, outcome.stop_reason) == (1, "passed")


async def test_the_panel_cannot_accept_what_the_check_fails():
    model = cast(["1", "2", "3", "4"], action="accept", correctness="correct")
    outcome = await panel(model, "max_rounds=4", verifier=lambda text: False)
    assert (outcome.status, outcome.confidence, len(decisions(outcome))) == ("failed", 0, 4)


async def test_confidence_alone_does_not_end_the_first_round():
    outcome = await panel(cast(rated(("a", 99), ("a", 99))))
    assert decisions(outcome) == ["continue", "confident"]
    assert (outcome.answer, outcome.confidence, outcome.confidence_source) == (
        *("Answer: a", 0.99, "self"),
    )


async def test_a_student_that_states_no_confidence_stops_when_it_repeats_itself():
    outcome = await panel(cast(["a", "b", "b"]))
    assert (decisions(outcome)[-1], len(decisions(outcome))) == ("unchanged", 3)
    assert (outcome.answer, outcome.confidence) == ("b", None)


async def test_the_allowance_is_worked_out_again_in_each_round():
    outcome = await panel(cast(rated(("a", 10), ("b", 50), ("c", 70))))
    assert [each["allowed"] for each in outcome.details["rounds"]] == [9, 5, 3]
    assert outcome.stop_reason == "max_rounds"


async def test_the_best_answer_is_returned_and_not_the_last():
    outcome = await panel(cast(rated(("a", 30), ("b", 70), ("c", 40))))
    assert (outcome.short_answer, outcome.confidence) == ("b", 0.7)


@pytest.mark.parametrize(("correctness", "stands"), [("correct", "a"), ("incorrect", "b")])
async def test_at_equal_confidence_the_reviewers_decide(correctness, stands):
    outcome = await panel(cast(rated(("a", 90), ("b", 90)), correctness=correctness))
    assert outcome.short_answer == stands


@pytest.mark.parametrize(
    ("samples", "answer", "reason"),
    [
        ("7777 7777", "7", "confident"),
        ("1237 7777", "7", "low_entropy"),
        ("7712 3345", "7", "entropy_stalled"),
    ],
)
async def test_entropy_stops_it_when_low_or_no_longer_falling(samples, answer, reason):
    model = cast([f"Answer: {each}" for each in samples.replace(" ", "")])
    outcome = await panel(model, "route=none", kind="math")
    assert (outcome.short_answer, outcome.stop_reason) == (answer, reason)
    assert (len(decisions(outcome)), outcome.confidence_source) == (2, "entropy")


async def test_escalate_moves_down_the_roster_and_stays_at_its_end():
    small, large = (cast([f"{n}1", f"{n}2", f"{n}3"], n, action="escalate") for n in "sl")
    outcome = await panel([small, large], "max_rounds=3", verifier=lambda text: False)
    assert [each["model"] for each in outcome.details["rounds"]] == ["s", "l", "l"]
    assert decisions(outcome) == ["escalate", "continue", "max_rounds"]


async def test_without_escalate_the_first_model_keeps_the_question():
    small, large = cast(["1", "2", "3"], "s"), cast(["4"], "l")
    await panel([small, large], "max_rounds=3", verifier=lambda text: False)
    assert large.requests == []


async def test_a_reply_that_does_not_parse_is_used_as_text():
    model = cast(["41", "42"], typed=False)
    outcome = await panel(model, verifier=lambda text: text == "42")
    first = outcome.details["rounds"][0]
    assert [(view["fields"], view["text"][:7]) for view in first["views"]] == [({}, "Plainly")] * 3
    assert first["insight"]["correctness"] == "uncertain"
    assert "off by one" in students(model)[1]


async def test_advice_that_only_copies_the_answer_gives_way_to_the_views():
    wrong = "Six sevens make forty-one, as anyone can see."
    model = cast([wrong, "42"], feedback=wrong)
    await panel(model, verifier=lambda text: text == "42")
    assert students(model)[1].count(wrong) == 1
    assert "a point" in students(model)[1]


async def test_only_the_listener_hears_the_others():
    model = cast(["41", "42"])
    await panel(model, "experts=listener|authority|companion", verifier=lambda text: text == "42")
    heard = {
        found[1]: re.findall(r"The review by the (\w+)", each.prompt)
        for each in model.requests
        if (found := re.search(r"You are the (\w+) on", each.prompt))
    }
    assert {name: sorted(others) for name, others in heard.items()} == {
        "authority": [],
        "companion": [],
        "listener": ["authority", "companion"],
    }


@pytest.mark.parametrize("bandit", ["thompson", "epsilon-greedy"])
async def test_every_expert_is_reached_from_a_cold_start(bandit):
    own = Expert("pharmacist", "wrong doses", {"risks": "list"})
    options = f"bandit={bandit},max_rounds=20"
    outcome = await panel(cast(["1"]), options, verifier=lambda _: False, experts=[own], seed=1)
    spoke = {each.label for each in outcome.history if each.action == "expert"}
    assert spoke == NAMES | {"pharmacist"}


@pytest.mark.parametrize(
    ("options", "message"),
    [("experts=oracle", "no expert 'oracle'"), ("confidence=verifier", "needs a check")],
)
async def test_bad_options_are_refused_before_any_call(options, message):
    model = cast(["1"])
    with pytest.raises(UsageError, match=message):
        await panel(model, options)
    assert model.requests == []


async def test_the_student_alone():
    reply = "**Analysis:** A sum.\nReasoning: Six sevens.\nAnswer: 42\nConfidence: 85%"
    said = await ask_student("6 x 7?", kind="math", model=ScriptedModel(reply))
    assert (said.analysis, said.reasoning, said.answer, said.confidence) == (
        *("A sum.", "Six sevens.", "42", 0.85),
    )
    bare = await ask_student("6 x 7?", model=ScriptedModel("Forty-two."))
    assert (bare.analysis, bare.answer, bare.confidence) == ("", "Forty-two.", None)


@pytest.mark.parametrize("expert", EXPERTS, ids=lambda each: each.name)
async def test_an_expert_alone(expert):
    model = cast([])
    view = await ask_expert(expert.name, "6 x 7?", "It is 41.", model=model)
    assert list(view.fields) == list(expert.returns)
    assert [expert.looks_for in each.prompt for each in model.requests] == [True]
