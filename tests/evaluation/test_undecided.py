"""What a grader cannot decide is shown, and no verdict rests on it."""

import json
from collections import Counter
from pathlib import Path

import pytest
from quiz import number_in, questions

from assay import Arm, ProviderError, RequestError, compare_sync, solve_sync, tune_sync
from assay.testing import ScriptedModel

CITIES = [
    f"{a}{b}ton" for a in ("Al", "Bel", "Cor", "Dun", "El") for b in ("ver", "ming", "lis", "ca")
]
TRIVIA = [{"question": f"Item {n}?", "answer": city} for n, city in enumerate(CITIES)]


def saying(name, template):
    return ScriptedModel(lambda it: template.format(CITIES[number_in(it.prompt)]), name=name)


def compared(first, second, data=TRIVIA, **how):
    arms = [Arm("single", name=n, models=saying(n, it)) for n, it in (("a", first), ("b", second))]
    return compare_sync(data, arms, baselines=False, **how)


def test_an_explanation_does_not_make_a_right_answer_lose():
    data = [{"question": f"Item {n}? Is it prime?", "answer": "No"} for n in range(20)]
    found = compared("Answer: No", "Answer: No, it is not prime.", data)
    assert [each.score for each in found.arms] == [1, 1]


@pytest.mark.parametrize("reply", ["Answer: {}, Portugal", "There is much to say of {0}. " * 9])
def test_no_verdict_or_advice_rests_on_undecided_answers(reply):
    found = compared("Answer: {}", reply)
    arm, (pair,) = found.arms[1], found.comparisons
    assert (arm.wrong, arm.undecided + arm.unread, arm.best_case, arm.interval[1]) == (0, 20, 1, 1)
    assert (pair.verdict, pair.in_doubt, pair.questions_needed) == ("undecided", True, None)
    assert found.advice.startswith("No advice yet")
    assert "--judge" in found.advice
    assert "Alverton" in str(found).partition("could not be read or decided")[2]


def test_a_verdict_stands_if_they_cannot_overturn_it():
    data = [*questions(19), TRIVIA[19]]
    good = ScriptedModel(lambda it: f"Answer: {number_in(it.prompt)}", name="good")
    bad = ScriptedModel(lambda it: "Answer: " + ("-1" if number_in(it.prompt) < 19 else "Porto"))
    arms = [Arm("single", models=bad), Arm("single", name="good", models=good)]
    found = compare_sync(data, arms, baselines=False)
    assert (found.arms[0].undecided, found.comparisons[0].verdict) == (1, "better")


def test_an_undecided_answer_that_both_arms_give_favours_neither():
    (pair,) = compared("Answer: {}, Portugal", "Answer: {}, Portugal", margin=0.3).comparisons
    assert pair.verdict == "equivalent"


def test_a_named_judge_decides_only_those_and_only_once():
    def rule(request):
        same = number_in(request.prompt) % 2
        return "Verdict: same" if same else "Verdict: different"

    judge = ScriptedModel(rule, name="judge")
    found = compared("Answer: {}", "Answer: {}, Portugal", judge=judge)
    assert [(each.score, each.undecided) for each in found.arms] == [(1, 0), (0.5, 0)]
    compared("Answer: {}", "Answer: {}, Portugal", judge=judge, resume_run_id=found.run_id)
    assert found.grading_usage.calls == len(judge.requests) == 20

    mute = ScriptedModel("Hmm.", name="mute")
    found = compared("Answer: {}", "Answer: {}, Portugal", judge=mute)
    assert found.arms[1].undecided == 20
    assert "failed on 20 answers, left undecided: The reply from mute" in " ".join(found.warnings)


def test_naming_a_judge_afterwards_pays_only_for_the_judge(cli, server):
    verdict = '{"reply": "Lisbon", "reference": "Lisbon", "comparison": "", "verdict": "same"}'
    server.respond = lambda body: verdict if body["model"] == "j" else "Answer: Lisbon, Portugal"
    Path("q.csv").write_text("question,answer\nCapital?,Lisbon\n")
    command = "compare", "q.csv", "--strategy", "single", "--json"
    assert json.loads(cli(*command).stdout)["arms"][0]["undecided"] == 1
    assert json.loads(cli(*command, "--judge", "openai:j").stdout)["arms"][0]["score"] == 1
    assert [each["model"] for each in server.requests] == ["test", "j"]


@pytest.mark.parametrize("gold", [["New York", "NYC"], '["New York","NYC"]', "['New York', 'NYC']"])
@pytest.mark.parametrize("grader", ["auto", "exact"])
def test_any_of_a_list_of_answers_is_right(gold, grader):
    data = [{"question": "Where?", "answer": gold}]
    found = compare_sync(data, ["single"], models=ScriptedModel("Answer: nyc"), grader=grader)
    assert found.arms[0].score == 1
    assert "accept any one item" in found.warnings[0]


@pytest.mark.parametrize(("gold", "how"), [("[1, 2]", {}), ([1, 2], {"schema": list[int]})])
def test_a_list_that_is_the_answer_is_not_a_choice_of_answers(gold, how):
    def score(reply):
        data = [{"question": "Which?", "answer": gold}]
        return compare_sync(data, ["single"], models=ScriptedModel(reply), **how).arms[0].score

    assert [score(each) for each in ("[1, 2]", "[1]", "1")] == [1, 0, 0]


def test_one_of_the_few_gold_answers_is_not_another_in_other_words():
    data = [{"question": f"Item {n}?", "answer": ["happy", "sad"][n % 2]} for n in range(6)]
    (arm,) = compare_sync(data, ["single"], models=ScriptedModel("Answer: sad")).arms
    assert (arm.wrong, arm.undecided) == (3, 0)


@pytest.mark.parametrize("outage", [ProviderError("down"), RequestError("timed out")])
def test_a_vote_that_an_outage_cut_short_is_an_error(outage):
    seen, down = Counter(), [True]

    def reply(request):
        seen[n := number_in(request.prompt)] += 1
        if seen[n] == 1 or n >= 9:
            return f"Answer: {-1 if n < 9 else n}"
        return outage if down else f"Answer: {n}"

    good = ScriptedModel(lambda it: f"Answer: {number_in(it.prompt)}", name="good")
    flaky = Arm("vote:n=5", name="vote", models=ScriptedModel(reply))
    arms = [Arm("single", models=good), flaky]
    found = compare_sync(questions(20), arms, baselines=False)
    assert (found.arms[1].errors, found.arms[1].wrong) == (9, 0)
    assert (found.comparisons[0].verdict, found.advice[:13]) == ("undecided", "No advice yet")
    down.clear()
    again = compare_sync(questions(20), arms, baselines=False, resume_run_id=found.run_id)
    assert again.arms[1].score == 1


@pytest.mark.parametrize("kind", ["general", "math", "knowledge", "code"])
def test_a_vote_in_which_every_sample_refuses_has_no_answer(kind):
    model = ScriptedModel("I'm sorry, but I can't help with that.")
    outcome = solve_sync("?", kind=kind, strategy="vote", models=model)
    assert (outcome.status, outcome.stop_reason, outcome.confidence) == (
        "failed",
        "no_answer",
        None,
    )


def test_a_promise_counts_them_as_wrong_and_says_so():
    found = tune_sync(TRIVIA, models=saying("m", "Answer: {}, Portugal"), max_error=0.4, samples=2)
    assert not found.certified
    assert "could not be read or decided (20) count as wrong" in " ".join(found.warnings)


def test_a_lost_sign_is_not_certified():
    data = [{"question": f"Item {n}?", "answer": n} for n in range(1, 40)]
    model = ScriptedModel(lambda it: f"The net is -${number_in(it.prompt)}")
    assert not tune_sync(data, models=model, kind="math", max_error=0.3, samples=2).certified


def failing_from(item, name):
    def reply(request):
        n = number_in(request.prompt)
        return RequestError("unavailable") if n >= item else f"Answer: {n:02}"

    return ScriptedModel(reply, name=name)


def test_an_outage_does_not_make_an_arm_the_cheapest():
    arms = [Arm("single", name=it, models=failing_from(n, it)) for it, n in (("a", 99), ("b", 18))]
    assert compare_sync(questions(20), arms, baselines=False).advice.startswith("Use a ")


def test_no_policy_is_tuned_to_an_outage():
    found = tune_sync(questions(60), models=failing_from(30, "m"), max_error=0.2, samples=1)
    assert (found.certified, found.summary.count("errors took 50% of the samples")) == (False, 1)
