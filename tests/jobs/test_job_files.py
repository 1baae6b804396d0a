"""Files in a batch, a comparison and a tuning: shared ones, and each question's own."""

import json
import os
import re
from pathlib import Path

import pytest
from sample_files import picture, text_file

from assay import Question, UsageError, compare, solve, tune
from assay.batch.plan import BatchPlan
from assay.data.sources import Source
from assay.jobs.runner import run_job
from assay.runtime.launch import Launch
from assay.solving.options import SolveOptions
from assay.testing import ScriptedModel


def reading(**keywords):
    def reply(request):
        return "Answer: " + re.findall(r"total=(\w+)", request.prompt)[-1]

    return ScriptedModel(reply, **keywords)


def invoices(count):
    """They differ only in their files."""
    files = (text_file(f"{n}.txt", f"total={n}") for n in range(count))
    return [Question("Total?", str(n), kind="math", files=[it]) for n, it in enumerate(files)]


async def batch(rows, resume=None, on_estimate=None, **options):
    how = SolveOptions.of(strategy="single", **options)
    plan = BatchPlan(source=Source(rows), options=how, out=Path("out.jsonl"), warn=print)
    result = await run_job(plan, Launch.of({"resume_run_id": resume}), on_estimate)
    written = map(json.loads, Path("out.jsonl").read_text().splitlines())
    return result.run_id, [each["error"] or each["short_answer"] for each in written]


async def test_a_batch_asks_again_only_for_the_file_that_changed():
    rows, how = invoices(3), {"models": reading(), "files": [text_file("rules", "total=x")]}
    run_id, answers = await batch(rows, **how)
    assert answers == ["0", "1", "2"]
    assert how["models"].requests[0].prompt.startswith("The file rules:")
    text_file("1.txt", "total=9")
    assert (await batch(rows, run_id, **how))[1] == ["0", "9", "2"]
    assert len(how["models"].requests) == 4
    text_file("rules", "total=y")
    await batch(rows, run_id, **how)
    assert len(how["models"].requests) == 7


async def test_a_file_that_cannot_be_read_or_seen_fails_only_its_row():
    rows = [Question("What?", files=[it]) for it in (picture("a.png"), "gone")] + invoices(1)
    blind = reading(sees_images=False)
    unseen, unread, answer = (await batch(rows, models=blind))[1]
    assert ("cannot see" in unseen, "gone: No such file" in unread, answer) == (True, True, "0")
    with pytest.raises(UsageError, match="cannot see"):
        await batch(rows[2:], models=blind, files=["a.png"])
    assert len(blind.requests) == 1


async def test_a_file_that_goes_during_a_batch_fails_only_its_row():
    rows = invoices(2)
    _, answers = await batch(rows, models=reading(), on_estimate=lambda _: os.remove("0.txt"))
    assert ("No such file" in answers[0], answers[1]) == (True, "1")


async def test_the_estimate_counts_files():
    estimates, long = [], text_file("long", "total=1 " * 5000)
    for shared, own in [
        ([], []),
        ([long], []),
        ([], [long]),
        ([], [picture("a.png", size=(900, 900))]),
    ]:
        rows = [Question("total=1?", files=own)] * 2
        await batch(rows, None, estimates.append, models=reading(), files=shared)
    bare, *others = (each.tokens[0] for each in estimates)
    assert [each - bare for each in others] == [20_000, 20_000, 2160]


async def test_questions_with_other_files_count_apart_and_the_grading_judge_gets_them():
    judge = ScriptedModel('{"critique": "", "score": 9}', name="judge")
    how = {"models": reading(), "baselines": False, "files": [text_file("rules", "Be fair.")]}
    result = await compare(invoices(3), ["single"], grader="judge", judge=judge, **how)
    assert not any("repeat a question" in each for each in result.warnings)
    graded = [re.findall(r"Be fair|total=\d", each.prompt) for each in judge.requests]
    assert sorted(graded) == [["Be fair", f"total={n}"] for n in range(3)]
    half = await compare(
        invoices(1) * 3 + [Question("Total?", "5", files=[text_file("x", "total=6")])],
        ["single"],
        **how,
    )
    assert half.arms[0].score == 0.5


async def test_compare_and_tune_refuse_before_any_call():
    model, blind = reading(), reading(name="blind", sees_images=False)
    rows = [*invoices(20), Question("Total?", "1", files=[picture("a.png")])]
    gone = [*invoices(20), Question("Total?", "1", files=["gone"])]
    for job, cause in [
        (compare(rows, ["single"], models=model, grader="judge", judge=blind), "cannot see"),
        (compare(rows, ["single", "best-of"], models=model, judge=blind), "cannot see"),
        (compare(gone, ["single"], models=model), "No such file"),
        (tune(rows, models=[model, blind], max_error=0.5), "cannot see"),
        (tune(gone, models=model, max_error=0.5), "No such file"),
    ]:
        with pytest.raises(UsageError, match=f"Question 21: .*{cause}"):
            await job
    assert not model.requests + blind.requests


async def test_a_policy_pins_its_shared_file_and_takes_a_new_one_for_each_question():
    model, rules = reading(), text_file("rules", "Be fair.")
    tuned = await tune(invoices(14), models=model, files=[rules], max_error=0.5, samples=1)
    assert tuned.questions == 14
    tuned.policy.save("p.toml")
    how, new = {"models": model, "policy": "p.toml"}, text_file("new", "total=99")
    for files in ([new], [new, rules]):
        outcome = await solve("Total?", files=files, **how)
        assert (outcome.short_answer, outcome.calibrated) == ("99", True)
        assert re.findall(r"The file (\w+)", model.requests[-1].prompt) == ["rules", "new"]
    with pytest.raises(UsageError, match=r"void: each question .* had a file of its own"):
        await solve("Total?", **how)
    text_file("rules", "Be harsh.")
    with pytest.raises(UsageError, match="void: it was tuned with the file rules, which has"):
        await solve("Total?", files=[rules, new], **how)
