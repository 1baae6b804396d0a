"""The panel's evidence, and its record of what happened."""

import re
from pathlib import Path

import pytest
from oracle import cast, solver

from assay import Memory, ProviderError, Refused, solve
from assay.strategies.panel.sums import stated_sums
from assay.testing import ScriptedModel

QUESTION = "A crate holds 18 jars. How many are in 7 crates?"


async def ask(model, strategy="panel", question=QUESTION, **options):
    options = {"kind": "math", "memory": False} | options
    return await solve(question, strategy=strategy, models=model, **options)


def views(outcome):
    return [
        (it["expert"], it["basis"], it["finding"]) for it in outcome.details["rounds"][0]["views"]
    ]


async def test_a_blind_calculation_that_agrees_ends_it():
    model = solver(["Seven crates, so 7 * 18 = 126.\nAnswer: 126"], ["print(18 * 7)"])
    outcome = await ask(model)
    assert (outcome.short_answer, outcome.stop_reason, outcome.usage.calls) == (
        "126",
        "confirmed",
        2,
    )
    assert (outcome.confidence, outcome.confidence_source) == (1, "evidence")
    assert views(outcome) == [
        ("logic-analyst", "sums", None),
        ("heuristic-solver", "calculation", "agrees"),
    ]
    assert "126" not in model.requests[1].prompt


@pytest.mark.parametrize(
    ("worked", "calculated", "answer", "reason", "confidence", "calls"),
    [
        ([126], [99, 126], "126", "confirmed", 2 / 3, 3),
        ([120, 126], [126, 99], "126", "confirmed", 2 / 4, 4),
        ([126, 126], [99, 99], "126", "repeated", 2 / 4, 4),
        ([120, 121, 126], [126, 126], "126", "confirmed", 3 / 5, 5),
        ([1, 2, 3, 4], [5, 5], "1", "max_rounds", 1 / 6, 6),
    ],
)
async def test_where_it_disagrees_blind_answers_go_on_until_two_routes_meet(
    worked, calculated, answer, reason, confidence, calls
):
    model = solver(worked, calculated)
    outcome = await ask(model)
    assert (outcome.short_answer, outcome.stop_reason, outcome.usage.calls) == (
        answer,
        reason,
        calls,
    )
    assert outcome.confidence == pytest.approx(confidence)
    assert not any(re.search(r"12\d|99", each.prompt) for each in model.requests)
    assert len({each.prompt for each in model.requests}) == calls


async def test_a_wrong_sum_is_shown_to_the_student_and_has_no_vote():
    model = solver(["7 * 18 = 116\nAnswer: 116", "7 * 18 = 126\nAnswer: 126"], [126])
    outcome = await ask(model)
    assert (outcome.short_answer, outcome.stop_reason) == ("126", "confirmed")
    assert "7 * 18 is 126, not 116." in model.requests[-1].prompt
    stubborn = await ask(solver(["7 * 18 = 116\nAnswer: 116"], [126]))
    assert (stubborn.short_answer, stubborn.stop_reason) == ("126", "max_rounds")
    assert stubborn.confidence < 0.5


async def test_no_opinion_accepts_what_evidence_is_against():
    model = solver([120, 126], [126], action="accept", correctness="correct", feedback="Fine.")
    outcome = await ask(model, "panel:size=2,min_rounds=1")
    first = outcome.details["rounds"][0]
    assert [each["basis"] for each in first["views"]].count("opinion") == 2
    assert (first["insight"]["action"], first["insight"]["correctness"]) == ("refine", "uncertain")
    assert "Fine." not in first["insight"]["feedback"]
    assert outcome.short_answer == "126"


async def test_to_repeat_an_answer_that_it_was_shown_confirms_nothing():
    outcome = await ask(solver([120], [126]), "panel:size=1,max_rounds=2")
    assert (outcome.stop_reason, outcome.confidence) == ("max_rounds", 1 / 4)


async def test_a_disagreement_goes_to_the_next_model():
    small, large = solver([120], [126], "small"), solver([126], [0], "large")
    outcome = await ask([small, large])
    assert (outcome.short_answer, len(large.requests)) == ("126", 1)
    await ask([solver([126], [126], "small"), large])
    assert len(large.requests) == 1


@pytest.mark.parametrize(
    "options", ["confidence=entropy", "samples=4", "experts=authority|questioner", "route=none"]
)
async def test_released_options_keep_their_meaning(options):
    outcome = await ask(solver([126], [99]), f"panel:{options}")
    assert (outcome.confidence_source, len(outcome.details["rounds"])) == ("entropy", 2)
    assert "route" not in {each.action for each in outcome.history}


async def test_a_chosen_least_number_of_rounds_holds_against_evidence():
    outcome = await ask(solver([126], [126]), "panel:min_rounds=3")
    assert (len(outcome.details["rounds"]), outcome.stop_reason) == (3, "confirmed")


async def test_samples_take_over_for_an_answer_that_is_no_number():
    outcome = await ask(solver(["Answer: x + 1"], ["I cannot."]))
    assert outcome.confidence_source == "entropy"
    assert "route" not in {each.action for each in outcome.history}


@pytest.mark.parametrize(
    ("worked", "strategy", "expected"),
    [
        ([126, 126], "panel", ("126", "repeated", 1, 4)),
        ([120, 126, 126], "panel", ("126", "repeated", 2 / 3, 5)),
        ([1, 2, 3, 4], "panel", ("1", "max_rounds", 1 / 4, 6)),
        (["I do not know.", 126, 126], "panel", ("126", "repeated", 2 / 3, 5)),
        ([126], "panel:max_rounds=1", ("126", "max_rounds", None, 3)),
    ],
)
async def test_blind_answers_vote_where_no_calculation_has_a_result(worked, strategy, expected):
    outcome = await ask(solver(worked, ["I cannot."]), strategy)
    found = outcome.short_answer, outcome.stop_reason, outcome.confidence, outcome.usage.calls
    assert found == expected
    assert sum(bool(it["error"]) for it in outcome.details["rounds"][0]["views"]) == 2


@pytest.mark.parametrize("strategy", ["panel:", "vote:n=2,"])
async def test_code_runs_only_if_asked_for(strategy):
    loop = "total = 0\nfor _ in range(7):\n    total += 18\nprint(total)"
    for route, has_result in (("calculation", False), ("program", True)):
        outcome = await ask(solver([126], [loop]), f"{strategy}route={route}")
        first = next(each for each in outcome.history if each.action == "route")
        assert (first.error is None) == has_result
        assert first.text.endswith("Answer: 126") == has_result


async def test_a_program_does_not_run_in_the_users_folder_and_its_failure_is_told():
    outcome = await ask(solver([126], ["open('made', 'w')\nprint(1 / 0)"]), "panel:route=program")
    assert "ZeroDivisionError" in outcome.details["rounds"][0]["views"][0]["error"]
    assert not Path("made").exists()


async def test_the_questioner_runs_a_counter_example():
    answers = iter(["def half(n):\n    return n // 2", "def half(n):\n    return n / 2"])
    reviewers = cast([])

    def reply(request):
        if request.schema:
            return reviewers._script(request)
        return "assert half(1) == 0.5" if "Try to show" in request.prompt else next(answers)

    outcome = await ask(ScriptedModel(reply), "panel:route=program", "Write half(n).", kind="code")
    assert ("n / 2" in outcome.answer, outcome.stop_reason) == (True, "confirmed")
    assert views(outcome)[0] == ("questioner", "counter-example", "disagrees")
    assert "The left side is 0" in outcome.details["rounds"][0]["insight"]["feedback"]


async def test_the_authority_quotes_the_notes():
    await (memory := Memory()).add([{"title": "Returns", "text": "Returns are free for 30 days."}])
    student = cast(["Answer: 90 days\nConfidence: 100%", "Answer: 30 days\nConfidence: 50%"])

    def reply(request):
        if "A proposed answer" not in request.prompt:
            return student._script(request)
        ruling = "no" if "90 days" in request.prompt else "yes"
        return f"Quote: Returns are free for 30 days.\nSupported: {ruling}"

    asked = "For how long are returns free?"
    outcome = await ask(ScriptedModel(reply), question=asked, kind="general", memory=memory)
    assert (outcome.short_answer, outcome.stop_reason) == ("30 days", "confirmed")
    assert views(outcome)[0] == ("authority", "quotation", "disagrees")
    assert [each["confidence"] for each in outcome.details["rounds"]] == [0.5, 1]


async def test_the_analogist_brings_verified_examples():
    await (memory := Memory()).teach([{"question": "My card is lost", "answer": "cards"}])
    how = {"labels": ["cards", "loans"], "kind": "general", "memory": memory}
    agreed = await ask(ScriptedModel("cards"), question="The card got lost today", **how)
    assert (agreed.usage.calls, views(agreed)) == (1, [("concept-analogist", "examples", "agrees")])
    overruled = await ask(ScriptedModel("loans"), question="my card is lost.", **how)
    assert (overruled.value, overruled.details["rounds"][0]["stands"]) == ("cards", False)


def accepting_only(answer, replies):
    student, content = cast(replies), cast([], action="accept", correctness="correct")

    def reply(request):
        is_content = request.schema and f"Answer: {answer}" in request.prompt
        return (content if is_content else student)._script(request)

    return ScriptedModel(reply)


async def test_the_answer_that_is_called_accepted_is_the_one_that_was():
    replies = ["Answer: 68\nConfidence: 70%", "Answer: 66\nConfidence: 60%"]
    outcome = await ask(accepting_only(66, replies), kind="general")
    assert (outcome.short_answer, outcome.stop_reason, outcome.confidence) == (
        "66",
        "accepted",
        0.6,
    )
    assert [each["confidence"] for each in outcome.details["rounds"]] == [0.7, 0.6]


async def test_an_accepted_answer_that_the_samples_outvote_is_called_overruled():
    replies = [f"Answer: {each}" for each in (68, 68, 1, 2, 66, 68, 68, 68)]
    outcome = await ask(accepting_only(66, replies), "panel:confidence=entropy")
    assert (outcome.short_answer, outcome.stop_reason) == ("68", "overruled")
    last = outcome.details["rounds"][-1]
    assert (last["confidence"], last["stands"]) == (1 / 8, False)


@pytest.mark.parametrize(
    ("word", "who"), [("the authority on", "authority"), ("Merge", "insight agent")]
)
async def test_a_member_that_fails_is_on_the_record(word, who):
    others = cast(["41", "42"])
    model = ScriptedModel(
        lambda it: Refused("It refused.") if word in it.prompt else others._script(it)
    )
    strategy = "panel:experts=authority|questioner"
    outcome = await ask(model, strategy, kind="general", verifier=lambda it: it == "42")
    first, second = outcome.details["rounds"]
    assert [it["expert"] for it in first["views"] if "refused" in (it["error"] or "")] == [who]
    assert who not in second["advisers"]


@pytest.mark.parametrize(
    ("text", "wrong"),
    [
        ("So 17 + 5 = 23.", True),
        ("She has 17 apples + 5 apples = 23 apples", True),
        (r"\[ \$1,200 \times 3 = \$3,500 \]", True),
        (r"So \( \frac{48}{2} = 25 \)", True),
        ("80 games * $12/game = $950", True),
        ("总共12×3=35个", True),
        ("Total = (2 + 3) * 4 = 14", True),
        ("8 * 9 = 6", True),
        ("10 / 3 = 3.33", False),
        ("Day 2 - 3 * 10 = 30 pages", False),
        ("He works 9-5 = 8 hours", False),
        ("Pages 10-20 = 11 pages", False),
        ("5000*2 = 1 万", False),
        ("1.5 * 2 = 180 minutes", False),
        ("10 / 3 = 3 remainder 1", False),
        ("x + 3 + 4 = 10", False),
        ("2x + 3 - 1 = 10", False),
        ("20% of 50 + 10 = 20", False),
        ("2 hours + 30 minutes = 150 minutes", False),
        ("3 pounds * 2 = 96 ounces", False),
        ("1/4 = 25%", False),
        ("5 / 2 = 2 1/2", False),
        ("3:45 + 30 = 4:15", False),
        ("4 + 6 = 2 * 5", False),
        ("6 / 1/2 = 12", False),
        ("2^3 + 1 + 1 = 10", False),
        ("1,5 + 1,5 = 3", False),
        ("So -3 + 5 = 2", False),
        ("500000 * 4 = 2 million", False),
        (r"5 + 9 = 2 \pmod{12}", False),
        ("5 + 9 = 2 (mod 12)", False),
    ],
)
def test_a_sum_is_called_wrong_only_if_it_plainly_is(text, wrong):
    assert any(not each.is_right for each in stated_sums(text)) == wrong


@pytest.mark.parametrize("strategy", ["panel", "vote:route=calculation"])
@pytest.mark.parametrize(
    ("worked", "code", "agrees"),
    [
        ("$33.33", 'print(f"${100 / 3:.2f}")', True),
        ("$33.33", "print(100 / 3)", True),
        ("33.3 km", "print(100 / 3)", True),
        ("33", "print(100 / 3)", False),
        ("33.34", "print(100 / 3)", False),
        ("33", "33", False),
    ],
)
async def test_a_rounded_answer_agrees_with_its_calculation(strategy, worked, code, agrees):
    outcome = await ask(solver([f"Answer: {worked}"], [code]), strategy)
    assert (outcome.usage.calls == 2) == agrees


async def test_a_slip_does_not_unseat_an_answer_that_a_calculation_reaches():
    outcome = await ask(solver(["2 + 2 = 5\nAnswer: 126", 5], [126]))
    assert (outcome.short_answer, outcome.stop_reason) == ("126", "confirmed")


async def test_replies_with_no_answer_count_against_the_confidence():
    outcome = await ask(solver(["I cannot tell."], [126]))
    assert (outcome.short_answer, outcome.confidence) == ("126", 2 / 6)


async def test_a_round_that_is_cut_short_keeps_its_evidence_and_its_failure():
    outcome = await ask(solver([120], [126]), budget_calls=2)
    assert views(outcome) == [("heuristic-solver", "calculation", "disagrees")]
    outcome = await ask(ScriptedModel(["Answer: 120", ProviderError("It is down.")]))
    assert [it["error"] for it in outcome.details["rounds"][0]["views"]] == ["It is down."]


async def test_a_note_outranks_an_example_that_is_older():
    asked, memory = "For how long are returns free?", Memory()
    await memory.teach([{"question": asked, "answer": "30 days"}])
    await memory.add([{"title": "Returns", "text": "Returns are free for 14 days."}])
    model = ScriptedModel(
        ["Answer: 14 days", "Quote: Returns are free for 14 days.\nSupported: yes"]
    )
    outcome = await ask(model, question=asked, kind="general", memory=memory)
    assert (outcome.short_answer, outcome.confidence) == ("14 days", 0.5)


async def test_only_this_very_question_of_this_task_overrules_the_student():
    await (memory := Memory()).teach([{"question": "Convert 5 mW to W", "answer": "0.005"}])
    outcome = await ask(solver([5000000], [5000000]), question="Convert 5 MW to W", memory=memory)
    assert outcome.short_answer == "5000000"
    await memory.teach([{"text": "The server is down", "answer": "yes"}], prompt="Urgent? {text}")
    how = {"prompt": "Spam? {text}", "labels": ["yes", "no"], "kind": "general", "memory": memory}
    for strategy in ("panel", "nearest"):
        assert (await ask(ScriptedModel("no"), strategy, "The server is down", **how)).value == "no"
