"""Labels are kept, exported, and read again by `tune` and `teach`."""

import json
from pathlib import Path

import pytest
from quiz import PARITY, labelled, rating

from assay import Memory, UsageError, compare, feedback, read_questions, solve, solve_many, tune
from assay.learning.given_answers import answer_of_row
from assay.learning.verdicts import record_verdict
from assay.runtime.settings import Settings
from assay.server.viewer.measured_error import MeasuredError
from assay.store.database import open_database
from assay.store.queues import QueueProgress, next_in_queue
from assay.testing import ScriptedModel
from assay.tuning.goal import Goal
from assay.tuning.learned import Parts

SAMPLED = "assay_random_sample"


async def marked(question, reply, answer=None, correct=None, **options):
    outcome = await solve(question, models=ScriptedModel(reply), strategy="single", **options)
    return await feedback(outcome.run_id, correct=correct, answer=answer)


@pytest.mark.parametrize("name", ["labels.jsonl", "labels.csv"])
async def test_every_right_answer_is_read_back_whole(name, cli, monkeypatch):
    long, essay = "Count these.\n" + 'word, "quoted"\n' * 900 + "答案?", "Well. " * 900 + "End"
    await marked(long, "Answer: 5", "899", kind="math")
    await marked(long, "Answer: 5", "900", kind="math")
    await marked("Capital of Peru?", "It is big.\nAnswer: Lima", correct=True)
    await marked("Write it.", essay, correct=True, kind="code")
    await marked("Capital of Chad?", "Answer: Oslo", correct=True)
    await marked("Capital of Chad?", "Answer: Oslo", correct=False)
    monkeypatch.setenv("ASSAY_MEMORY", "off")
    assert (await marked("Two and two?", "Answer: 4", "4")).namespace is None
    said = cli("feedback", "export", name).stderr
    assert "Wrote 4 labelled questions" in said
    assert "1 label left out: the right answer was not given" in said
    assert [(each.question, each.answer, each.kind) for each in read_questions(name)] == [
        (long, "900", "math"),
        ("Capital of Peru?", "Lima", None),
        ("Write it.", essay, "code"),
        ("Two and two?", "4", None),
    ]
    assert len(await Memory("other").teach(name)) == 4
    assert cli("feedback", "export", name).returncode == 0


async def test_an_export_asks_what_the_batch_asked(cli):
    rows = [{"question": "Which is red?", "choices": ["sky", "rose"], "answer": "x", "n": {"m": 1}}]
    prompt, model = "{question} Not {answer}, {n.m}.", ScriptedModel("Answer: A")
    (outcome,) = await solve_many(rows, prompt=prompt, models=model, strategy="single", keep=None)
    await feedback(outcome.run_id, answer="B")
    assert "--column answer=right_answer" in cli("feedback", "export", "a.jsonl").stderr
    (read,) = read_questions("a.jsonl", prompt=prompt, columns={"answer": "right_answer"})
    assert (read.question in model.requests[0].prompt, read.answer) == (True, "B")
    assert "rose" in read.question


async def test_a_questions_file_goes_with_its_label(cli):
    Path("note.txt").write_text("The code is 7.")
    await marked("The code?", "Answer: 7", correct=True, files=["note.txt"])
    Path("note.txt").unlink()
    assert "--column files=files" in cli("feedback", "export", "a.jsonl").stderr
    (read,) = read_questions("a.jsonl", columns={"files": "files"})
    assert [(it.name, it.read_text()) for it in read.files] == [("note.txt", "The code is 7.")]


async def test_an_export_harms_no_other_file_and_no_spreadsheet(cli):
    assert "has no labels" in cli("feedback", "export", "a.csv").stderr
    await marked("One?", "Answer: 1", correct=True)
    Path("mine.jsonl").write_text(mine := '{"question": "One?", "answer": 1}\n')
    assert "rows that this export lacks" in cli("feedback", "export", "mine.jsonl").stderr
    assert Path("mine.jsonl").read_text() == mine
    cli("feedback", "export", "a.csv")
    Path("a.csv").write_bytes(added := Path("a.csv").read_bytes() + b"Mine?,2,\r\n")
    assert "rows that this export lacks" in cli("feedback", "export", "a.csv").stderr
    assert Path("a.csv").read_bytes() == added
    await marked("=SUM(A1)?", "Answer: 1", correct=True)
    assert "Export to a .jsonl file" in cli("feedback", "export", "b.csv").stderr


@pytest.mark.parametrize("gap", [None, "skipped", "wrong", "edited out"])
async def test_the_random_sample_ends_at_the_first_row_with_no_right_answer(gap, cli, store):
    def is_even(reply):
        return "even" in reply

    asked = [each["question"] for each in labelled(60)]
    how = {"labels": PARITY, "strategy": "single", "verifier": is_even, "keep": None}
    job = (await solve_many(asked, models=rating("m", unsure=0), **how)).run_id
    settings, draws = Settings().with_environment(), {}
    with open_database(str(store)) as database:
        for queue, rows in (("unsure", 30), ("audit", 10)):
            after = -1
            for turn in range(rows):
                after = (row := next_in_queue(database, job, queue, after)).draw
                given = answer_of_row(database, row)
                if gap and (queue, turn) == ("audit", 4):
                    first = row
                    if gap != "skipped":
                        await record_verdict(settings, given, False, None, queue)
                    continue
                await record_verdict(settings, given, True, None, queue)
                draws[row.data.asked.text] = row.draw
        first = first if gap else next_in_queue(database, job, "audit", -1)
    if gap == "edited out":
        asked.remove(first.data.asked.text)
        await solve_many(asked, models=rating("m", unsure=0), resume_run_id=job, **how)
    said = cli("feedback", "export", "a.jsonl").stderr
    rows = [json.loads(each) for each in Path("a.jsonl").read_text().splitlines()]
    expected = {question: draw < first.draw for question, draw in draws.items()}
    assert {each["question"]: each[SAMPLED] for each in rows} == expected
    assert (f"ends at row {first.number}," in said) == (gap in ("skipped", "wrong"))


async def test_no_promise_is_tested_on_rows_that_were_picked():
    how = {"models": rating("m", unsure=0), "labels": PARITY, "samples": 1, "max_error": 0.1}
    picked = [each | {SAMPLED: "FALSE"} for each in labelled(60)]
    refused = await tune(picked, **how)
    assert (refused.policy, refused.questions) == (None, 0)
    assert "not a random sample (60, by the column assay_random_sample)" in str(refused)
    compared = await compare(picked[:3], ["single"], models=how["models"], baselines=False)
    assert "A review picked 3 of these rows" in str(compared)
    found = await tune([*picked, *labelled(40, 50)], **how)
    assert (bool(found.policy), found.questions) == (True, 40)

    keys = [str(each) for each in range(400)]
    parts = Parts.for_learning(keys, Goal(max_error=0.1), {*keys[::2]})
    assert {*parts.to_test} <= {*keys[1::2]}
    assert sorted([*parts.to_train, *parts.to_test]) == sorted(keys)


@pytest.mark.parametrize("word", ["FALSCH", "FAUX", "picked"])
async def test_a_mark_in_other_words_is_not_taken_for_a_random_sample(word):
    model = rating("m", unsure=0)
    rows = [each | {SAMPLED: word} for each in labelled(60)]
    with pytest.raises(UsageError, match=f"has '{word}' in the column {SAMPLED}"):
        await tune(rows, models=model, labels=PARITY, samples=1, max_error=0.1)
    assert not model.requests


@pytest.mark.parametrize(
    ("audit", "expected"),
    [
        (QueueProgress(1000, 100, 100, 0), (0, 0, 0.0362)),
        (QueueProgress(1000, 100, 100, 5), (0.05, 0.0164, 0.1128)),
        (QueueProgress(1000, 95, 95, 0, (False,) * 5), (0.05, 0.0164, 0.1128)),
        (QueueProgress(1000, 100, 95, 0), (None, 0, 0.1128)),
        (QueueProgress(20, 20, 18, 9, (False,)), (None, 0.45, 0.55)),
    ],
)
def test_the_measured_error_allows_for_rows_that_were_passed_over_or_are_gone(audit, expected):
    """The bounds are those of Clopper and Pearson."""
    found = MeasuredError.of(audit)
    assert (found.rate, found.low, found.high) == pytest.approx(expected, abs=1e-4)


async def test_a_prune_keeps_labels_and_a_delete_says_that_they_go(cli):
    (outcome,) = found = await solve_many(["Two?"], models=ScriptedModel("Answer: 2"), keep=None)
    await feedback(outcome.run_id, correct=True)
    assert "has labels" in cli("runs", "prune", "--older-than", "0s", "--yes").stdout
    assert "Wrote 1 " in cli("feedback", "export", "a.jsonl").stderr
    assert ", and its 1 label." in cli("runs", "delete", found.run_id).stderr
    assert "has no labels" in cli("feedback", "export", "a.jsonl").stderr
