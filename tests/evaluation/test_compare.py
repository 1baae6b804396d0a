import asyncio
import json
import re
from html.parser import HTMLParser
from pathlib import Path

import pytest
from oracle import answer_in, grade, play

from assay import (
    Arm,
    BudgetExhausted,
    Memory,
    Price,
    Question,
    Reply,
    Tokens,
    UsageError,
    agent,
    compare_sync,
    hidden_rules,
)
from assay.evaluation.matching import samples_for
from assay.evaluation.studies import STUDIES
from assay.testing import ScriptedModel
from assay.verifiers import Judge


def sums(count, **fields):
    return [Question(f"Double {n}.", str(2 * n), **fields) for n in range(1, count + 1)]


def asked(text):
    return int(re.search(r"Double (\d+)", text)[1])


def knowing(up_to, name="m", **options):
    """Right up to a number, and wrong beyond."""

    def reply(request):
        n = asked(request.prompt)
        return f"Answer: {2 * n if n <= up_to else 0}"

    return ScriptedModel(reply, name=name, **options)


async def careful(task):
    for _ in range(3):
        await agent(task.question + "\n" + task.solution_format, model=task.models[0])
    return f"Answer: {2 * asked(task.question)}"


def by_name(found):
    return {each.name: each for each in found.arms}


def test_a_better_arm_wins_against_one_call_and_against_its_cost_in_samples():
    found = compare_sync(sums(30), ["single", careful], models=knowing(15, price=Price(1, 2)))
    assert {name: each.score for name, each in by_name(found).items()} == {
        "single": 0.5,
        "careful": 1,
        "vote of 3 (matched)": 0.5,
    }
    plain, matched = found.comparisons
    assert (plain.verdict, plain.wins, plain.losses, plain.ties) == ("better", 15, 0, 15)
    assert (plain.difference, plain.net, found.cost_unit) == (0.5, 5, "usd")
    assert (matched.matched, matched.verdict) == (True, "better")
    assert matched.cost_ratio == pytest.approx(1, abs=0.1)
    assert [each.usage.calls for each in found.arms] == [30, 90, 90]
    assert found.usage.calls == 210
    assert str(found).endswith("and it beats plain sampling at the same cost.")
    assert found.advice.startswith("Use careful: it beats single by 50.0 points")


def test_few_questions_leave_it_undecided_and_many_show_equivalence():
    few = compare_sync(sums(5), ["single", "vote"], models=knowing(3))
    assert few.comparisons[0].verdict == "undecided"
    assert few.advice.startswith("Use single for now")
    many = compare_sync(sums(20), ["single", "vote"], models=knowing(9), margin=0.3)
    assert {each.verdict for each in many.comparisons} == {"equivalent"}
    assert many.advice.startswith("Use single: it uses the fewest tokens")


def test_a_matched_vote_reuses_the_samples_of_the_users_vote():
    model = knowing(3)
    found = compare_sync(sums(4), ["vote"], models=model)
    assert list(by_name(found)) == ["vote", "one call", "vote of 3 (matched)"]
    assert len(model.requests) == found.usage.calls == 4 * (3 + 1)


def test_an_arm_that_is_the_matched_baseline_is_not_added_again():
    found = compare_sync(sums(2), ["vote:n=3,stop=fixed", careful], models=knowing(1))
    assert list(by_name(found)) == ["vote:n=3,stop=fixed", "careful", "one call"]
    assert [each.matched for each in found.comparisons] == [True, False, False]


def test_a_roster_is_set_against_each_model_alone():
    found = compare_sync(sums(3), ["vote"], models=[knowing(3, "a"), knowing(0, "b")])
    arms = by_name(found)
    assert (arms["vote, a alone"].score, arms["vote, b alone"].score) == (1, 0)


def test_every_arm_gets_the_same_text_and_none_sees_the_gold():
    model = ScriptedModel("Answer: 1")
    compare_sync([Question("Which?", "Zanzibar")], ["single", "vote"], models=model)
    assert len({each.messages for each in model.requests}) == 1
    assert "Zanzibar" not in repr(model.requests)


def test_the_hidden_check_grades_and_the_visible_one_guides():
    model = ScriptedModel(lambda r: "shown" if "nothing" in repr(r.messages) else "nothing")
    questions = [
        Question("a", verifier=lambda text: text == "shown", hidden_check=lambda text: False),
        Question("b", verifier=lambda text: text == "shown", hidden_check=lambda t: t == "shown"),
        Question("c", verifier=lambda text: text == "shown", hidden_check=lambda t: t != "shown"),
    ]
    found = compare_sync(questions, ["single", "repair"], models=model)
    repair = by_name(found)["repair"]
    assert repair.score == pytest.approx(1 / 3)
    assert (repair.rounds[2].fixed, repair.rounds[2].broken, repair.rounds[2].n) == (1, 1, 3)
    assert repair.overall == repair.rounds[2]
    assert found.arms[-1].name.startswith("best of")


def test_faults_are_counted_apart_from_wrong_answers():
    def reply(request):
        return {
            1: "Answer: 2",
            2: "Answer: 5",
            3: Reply("Let me", Tokens(1, 1), "length"),
            4: ValueError("broken"),
            5: "I would rather not say.",
        }[asked(request.prompt)]

    (arm,) = compare_sync(sums(5), ["single"], models=ScriptedModel(reply)).arms
    assert (arm.score, arm.wrong, arm.cut_off, arm.errors, arm.unread) == (0.2, 1, 1, 1, 1)


def test_a_graders_failure_is_no_mark():
    def grader(answer, question):
        return 1 / (asked(question.question) - 1), "a note"

    found = compare_sync(sums(3), ["single", "vote"], models=knowing(3), grader=grader)
    assert (found.arms[0].n, found.arms[0].score, found.arms[0].judge_failures) == (2, 0.75, 1)
    assert found.comparisons[0].n == 2
    assert "ZeroDivisionError" in found.questions[0].answers[0].note
    with pytest.raises(UsageError, match="returned 7"):
        compare_sync(sums(1), ["single"], models=knowing(1), grader=lambda answer, question: 7)


def test_repeats_and_repeated_rows_add_no_questions():
    model = knowing(1)
    found = compare_sync(sums(2) * 2, ["single"], models=model, repeats=3, seed=1)
    assert (found.arms[0].n, found.arms[0].answers, len(model.requests)) == (2, 12, 12)
    assert len({each.seed for each in model.requests}) >= 3


def judging(pick):
    def reply(request):
        if answer := answer_in(request):
            return grade(8 if "good" in answer else 5)
        first = re.search(r"<answer_A>\n(.*)", request.prompt)[1]
        winner = pick(request.prompt, first)
        return json.dumps({"reason": "So.", "winner": winner}) if winner else "Hm."

    return ScriptedModel(reply, name="judge")


def two_writers(judge, count=12, **options):
    arms = [
        Arm("single", name=name, models=ScriptedModel(text, name=name))
        for name, text in {"alice": "bad", "bob": "good"}.items()
    ]
    questions = [f"Double {n}." for n in range(count)]
    return compare_sync(questions, arms, grader=Judge(model=judge), **options)


def test_the_judge_is_blind_sees_both_orders_and_is_paid_apart():
    def pick(prompt, first):
        return {0: None, 1: "A"}.get(asked(prompt), "A" if first == "good" else "B")

    found = two_writers(judge := judging(pick))
    (pair,) = found.comparisons
    assert (pair.wins, pair.losses, pair.ties, pair.flips, pair.judge_failures) == (10, 0, 1, 1, 1)
    assert (pair.verdict, pair.net) == ("better", pytest.approx(3))
    assert not re.search("alice|bob|single", repr(judge.requests))
    assert [each.usage.calls for each in found.arms] == [12, 12]
    assert found.grading_usage.calls == len(judge.requests) == found.usage.calls - 24


def test_a_judge_that_goes_by_order_shows_no_equivalence():
    found = two_writers(judging(lambda prompt, first: "A"), margin=0.5)
    assert found.comparisons[0].verdict == "undecided"
    assert any("changed its mind" in each for each in found.warnings)
    assert found.advice.startswith("Choose another judge first")


def test_a_few_flips_over_many_repeats_are_no_cause_for_a_warning():
    def pick(prompt, first):
        return "A" if asked(prompt) == 0 or first == "good" else "B"

    found = two_writers(judging(pick), count=5, repeats=4)
    assert found.comparisons[0].flips == 4
    assert not any("changed its mind" in each for each in found.warnings)


def test_a_judge_that_also_competes_gets_a_warning():
    found = compare_sync(["Why?"], ["single"], models=ScriptedModel(play))
    assert any("also a contestant" in each for each in found.warnings)


def test_a_budget_stops_it_and_a_resume_pays_only_for_the_rest(location, monkeypatch):
    monkeypatch.setenv("ASSAY_CONCURRENCY", "2")
    model, arms = knowing(5), ["single", careful]
    cut = compare_sync(sums(10), arms, models=model, budget_calls=22)
    assert len(model.requests) == cut.usage.calls == 22
    assert cut.stopped
    assert 0 < cut.arms[0].n == cut.arms[1].n < 10
    whole = compare_sync(sums(10), arms, models=model, resume_run_id=cut.run_id, budget_calls=70)
    assert (whole.stopped, whole.usage.calls, len(model.requests)) == (None, 70, 70)
    again = compare_sync(sums(10), arms, models=model, resume_run_id=cut.run_id)
    assert len(model.requests) == 70
    assert again.to_dict() == whole.to_dict()
    with pytest.raises(BudgetExhausted):
        compare_sync(sums(10), arms, models=model, budget_calls=1)


@pytest.mark.parametrize(
    ("questions", "arms", "options", "message"),
    [
        ([*sums(3), Question("Why?")], ["single"], {}, "Question 4: There is no answer"),
        (sums(1), ["single", "repair"], {}, "repair needs a check"),
        (sums(1), ["single", "single"], {}, "Two arms"),
        (sums(1), ["single", "vote:n=0"], {}, "n"),
        (sums(1), ["single"], {"memory": "on"}, "must not teach"),
        (sums(1), ["single"], {"grader": "vibes"}, "no grader 'vibes'"),
    ],
)
def test_what_is_wrong_is_refused_before_any_call(questions, arms, options, message):
    model = knowing(1)
    with pytest.raises(UsageError, match=message):
        compare_sync(questions, arms, models=model, **options)
    assert not model.requests


def test_the_estimate_comes_first_and_holds_the_cost():
    model, seen = knowing(5), []
    found = compare_sync(
        sums(10),
        ["single", "vote:n=5"],
        models=model,
        on_estimate=lambda estimate: seen.append((estimate, len(model.requests))),
    )
    ((estimate, made),) = seen
    assert made == 0
    assert estimate.calls[0] <= found.usage.calls <= estimate.calls[1]


@pytest.mark.parametrize("memory", ["auto", "frozen", "separate"])
def test_no_arm_teaches_another_or_the_users_memory(memory, monkeypatch):
    monkeypatch.setenv("ASSAY_CONCURRENCY", "1")

    def reply(request):
        right = "FAULT" in repr(request.messages) or "Zanzibar" in repr(request.messages)
        return "Zanzibar" if right else "Paris"

    def check(text):
        return text == "Zanzibar", "FAULT"

    wordings = "Where are tin whistles made?", "In which place are tin whistles made?"
    asked_twice = [Question(each, "Zanzibar", verifier=check) for each in wordings]
    options = {"models": ScriptedModel(reply), "memory": memory, "baselines": False}
    repair, single = compare_sync(asked_twice, ["repair", "single"], **options).arms
    assert repair.overall.fixed == (1 if memory == "separate" else 2)
    assert single.score == 0
    assert not asyncio.run(Memory().entries())


@pytest.mark.parametrize("name", STUDIES)
def test_every_study_runs(name):
    study = STUDIES[name]
    questions = {
        "design": ["Why?"],
        "hidden-rule": hidden_rules(1),
    }.get(study.data, [Question("Why?", verifier=lambda text: False, hidden_check=bool)])
    models = [ScriptedModel(play, name=each) for each in "ab"[: study.models]]
    found = compare_sync(questions, study.arms, models=models, all_pairs=study.all_pairs)
    assert [each.errors for each in found.arms] == [0] * len(found.arms)
    assert all(each.usage.calls for each in found.arms)
    assert found.comparisons


def test_in_the_report_text_stays_text():
    hostile = '</pre></title><script>alert(1)</script>"><img src=x>{{ 7 * 7 }}'
    arms = ["single", Arm("vote", name=hostile)]
    found = compare_sync(
        [Question(hostile, "<b>", id=hostile)], arms, models=ScriptedModel(hostile)
    )
    found.write_report("report.html")
    tags, texts, parser = set(), [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.add(tag)
    parser.handle_data = texts.append
    parser.feed(Path("report.html").read_text())
    assert "svg" in tags
    assert not tags & {"script", "img", "link"}
    assert texts.count(hostile) >= 3
    assert found.advice in texts


def test_an_arm_that_only_fails_is_not_advised_and_its_error_is_shown():
    async def broken(task):
        raise KeyError("oops")

    found = compare_sync(sums(3), ["single", broken], models=knowing(3))
    assert found.advice.startswith("Fix the errors in broken")
    assert "An error in broken: KeyError: 'oops'" in found.warnings


def test_an_unknown_cost_is_not_the_least():
    async def outside(task):
        return "Answer: 0"

    found = compare_sync(sums(3), [outside, "single"], models=knowing(1))
    assert found.advice.startswith("Use single for now: no arm is known to cost less")


def test_an_arms_own_calls_go_to_its_own_model():
    async def mine(task):
        return await agent(task.question)

    arms = [mine, Arm(mine, name="other", models=knowing(0, "b"))]
    found = compare_sync(sums(2), arms, models=knowing(2, "a"), baselines=False)
    assert [each.score for each in found.arms] == [1, 0]


@pytest.mark.parametrize(("target", "samples"), [(200, 1), (270, 2), (331, 3), (420, 5), (900, 6)])
def test_the_matched_number_of_samples_is_the_nearest_in_cost(target, samples):
    async def cost_of(n):
        return [153, 265, 344, 390, 425, 440][min(n, 6) - 1]

    found = asyncio.run(samples_for(target, 153, cost_of))
    assert asyncio.run(cost_of(found)) == pytest.approx(asyncio.run(cost_of(samples)), rel=0.1)
