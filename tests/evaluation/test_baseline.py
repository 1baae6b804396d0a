"""A comparison against an earlier one."""

import json
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
from quiz import knowing, number_in, questions

from assay import Arm, Refused, TransientError, UsageError, compare_sync
from assay.evaluation.baseline_file import read_baseline
from assay.testing import ScriptedModel
from assay.verifiers import Judge

OLD = Path(__file__).with_name("comparison_0_4.json")  # `questions(8)`, with the last one wrong


def compared(model, data=None, arms=("single",), **options):
    return compare_sync(data or questions(8), arms, models=model, baselines=False, **options)


def saved(**changes):
    Path("b.json").write_text(json.dumps(json.loads(OLD.read_text()) | changes))
    return "b.json"


def test_a_worse_prompt_fails_though_it_makes_every_row_ask_the_same():
    data = [each | {"channel": "Item 99?"} for each in questions(8)]
    before = compared(knowing("m"), data, prompt="Old: {question}", repeats=2)
    now = compared(knowing("m"), data[::-1], prompt="{channel}", baseline=before, fail_if="worse")
    (pair,) = now.comparisons
    assert (pair.baseline, pair.n, pair.difference) == ("single (baseline)", 8, -1)
    assert now.gate.status == "failed"
    assert str(now).splitlines()[-1].startswith("The gate failed. single is worse than")
    now.write_report("r.html")
    assert "single (baseline)</h3>" in Path("r.html").read_text()


def test_the_json_of_release_0_4_pairs_and_changed_rows_are_left_out():
    data = [*questions(7, start=1)[::-1], *questions(1, start=20)]
    data[1]["answer"] = 1000
    found = compared(knowing("m"), data, prompt="Now: {question}", baseline=OLD)
    (pair,) = found.comparisons
    assert (pair.wins, pair.losses, pair.ties, found.gate) == (1, 0, 5, None)
    against = found.baseline
    assert (against.added, against.removed, against.gold_changed) == ([8], [1], [2])
    assert (against.arms[0].baseline_score, against.arms[0].score) == pytest.approx((5 / 6, 1))
    assert "as the gold changed: 1 row (2)." in str(found)
    assert "too small to detect a drop of 5 points" in str(found)


def test_an_arm_is_set_against_its_namesake_or_the_one_that_is_named():
    good, bad = (
        Arm("single", name=it, models=knowing(it, lambda n, it=it: it == "good"))
        for it in ("good", "bad")
    )
    before = compared(None, questions(3), [good, bad])
    found = compared(None, questions(3), [bad, good], baseline=before)
    assert [(it.arm, it.baseline, it.difference) for it in found.comparisons if it.earlier] == [
        ("bad", "bad (baseline)", 0),
        ("good", "good (baseline)", 0),
    ]
    with pytest.raises(UsageError, match=r"none is called 'single'.*--baseline-arm"):
        compared(knowing("m"), questions(3), baseline=before)
    found = compared(knowing("m"), questions(3), baseline=before, baseline_arm="bad")
    assert found.comparisons[0].difference == 1


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({}, {"grader": "exact"}, "has the grader auto, and this comparison has exact"),
        ({"grading": {"reader": "1"}}, {}, "graded differently.* reads answers"),
        ({"stopped": "No budget."}, {}, "stopped before its end: No budget."),
        ({}, {"data": questions(8, start=5)}, "Too few rows pair.* 3 of the 8"),
        ({}, {"baseline_arm": "vote"}, "no arm 'vote'. It has 'single'"),
        ({}, {"baseline": "main"}, "'main' is no file, and no tag"),
        ({}, {"baseline": "gone.json"}, "Cannot read the baseline gone.json"),
        ({}, {"baseline": False}, "pass baselines=False"),
        ({}, {"baseline": "main", "tag": "main"}, "would replace its own baseline"),
        ({}, {"baseline": None, "fail_if": "worse"}, "needs a --baseline, or a second arm"),
        ({}, {"fail_if": "bad"}, "fail_if"),
        ({}, {"tag": "a\nb"}, "A tag is one line"),
    ],
)
def test_what_cannot_be_compared_is_refused_before_any_call(changes, options, message):
    with pytest.raises(UsageError, match=message):
        compared(model := knowing("m"), **{"baseline": saved(**changes), **options})
    assert not model.requests


def test_a_baseline_of_errors_or_by_other_code_is_refused():
    def grade(answer, question):
        return True

    broken = compared(ScriptedModel(lambda _: Refused("No.")), questions(2))
    with pytest.raises(UsageError, match="most answers of single were errors"):
        compared(knowing("m"), questions(2), baseline=broken)
    before = compared(knowing("m"), questions(2), grader=grade)
    assert compared(knowing("m"), questions(2), grader=grade, baseline=before).baseline.paired == 2

    def grade(answer, question):
        return False

    with pytest.raises(UsageError, match="the code of the grader's function"):
        compared(knowing("m"), questions(2), grader=grade, baseline=before)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_that_windows_saved_is_the_same(encoding):
    Path("b.json").write_text(OLD.read_text(), encoding=encoding, newline="\r\n")
    assert read_baseline(Path("b.json")) == read_baseline(OLD)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: "", "is empty. A shell empties"),
        (lambda text: text[:900], "not valid JSON.* cut short"),
        (lambda text: "[" * 100_000, "not valid JSON"),
        (lambda text: text.replace("\n", "\n<<<<<<< HEAD\n", 1), "merge conflict"),
        (lambda text: '{"answer": "42"}', "not the result of a comparison"),
        (lambda text: text.replace('"version": 1', '"version": 2'), "a later release"),
        (lambda text: text.replace('"score": 1.0', '"score": NaN'), "questions.0.answers.0.score"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(change, message):
    Path("b.json").write_text(change(OLD.read_text()))
    with pytest.raises(UsageError, match=message):
        read_baseline(Path("b.json"))


def test_a_run_that_is_its_own_baseline_keeps_its_result_and_its_tag(location):
    def asked(model, **options):
        return compared(model, questions(6), **options)

    first = asked(knowing("good"), tag="v1")
    bad, again = knowing("bad", lambda n: False), {"resume_run_id": first.run_id}
    for _ in range(2):
        found = asked(bad, baseline=first.run_id[:8], fail_if="worse", **again)
        assert (found.gate.status, "this same run" in str(found)) == ("failed", True)
    asked(bad, tag="v2", **again)
    differences = [
        asked(bad, baseline=it, **again).comparisons[0].difference for it in ("v1", "v2")
    ]
    assert differences == [-1, 0]


def test_an_outage_or_a_stop_leaves_the_gate_undecided(monkeypatch):
    monkeypatch.setenv("ASSAY_RETRIES", "0")

    def reply(request):
        n = number_in(request.prompt)
        return TransientError("Down.") if n == 0 else f"Answer: {n if n == 6 else -1}"

    found = compared(ScriptedModel(reply), baseline=OLD, fail_if="worse")
    assert (found.gate.status, found.arms[0].errors) == ("inconclusive", 1)
    found = compared(knowing("m"), baseline=OLD, fail_if="worse", budget_calls=7)
    assert str(found).splitlines()[-1].startswith("The gate could not decide. The run stopped")


def test_a_judge_chooses_between_the_new_answer_and_the_stored_one():
    def judging(request):
        sides = re.findall(r"(good|poor) essay", request.prompt)
        if len(sides) == 1:
            return '{"critique": "Fine.", "score": 5}'
        return json.dumps({"reason": "So.", "winner": "AB"[sides.index("good")]})

    data = [{"question": f"Topic {n}"} for n in range(6)]
    grader = Judge(model=(judge := ScriptedModel(judging, name="judge")))
    before = compared(ScriptedModel("A good essay."), data, grader=grader)
    estimates, options = [], {"grader": grader, "baseline": before, "fail_if": "worse"}
    options |= {"prompt": "Be brief: {question}", "on_estimate": estimates.append}
    found = compared(ScriptedModel("A poor essay."), data, **options)
    assert not any("Be brief" in each.prompt for each in judge.requests[-12:])
    assert (found.comparisons[0].losses, found.comparisons[0].net) == (6, 0)
    assert (found.gate.status, found.grading_usage.calls, len(judge.requests)) == ("failed", 18, 24)
    assert estimates[0].calls == (24, 24)


def test_junit_is_valid_whatever_a_model_wrote():
    wild = '</failure>]]> & "\x00\x1b[31m\ufffe\ud83d 北京'
    model = ScriptedModel(wild)
    found = compared(model, grader="exact", baseline=saved(grader="exact"), tag="a<b")
    found.write_junit("junit.xml")
    suite = ElementTree.parse("junit.xml").find("testsuite")
    assert [suite.get(each) for each in ("tests", "failures", "errors")] == ["1", "1", "0"]
    text = suite.find("testcase/failure").text
    assert (text.count("Lower on"), '</failure>]]> & "' in text, "北京" in text) == (7, True, True)
    assert compared(model, grader="exact", baseline="a<b").comparisons[0].ties == 8
