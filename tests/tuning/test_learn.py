"""The classifier, with the real default embedder."""

import json
from pathlib import Path

import numpy as np
import pytest

from assay import Policy, Price, UsageError, compare, solve, solve_many, tune
from assay.policy.classifier import Classifier, kernel
from assay.testing import ScriptedModel
from assay.tuning.training import train

THINGS = {
    "cards": ["my card is lost", "the card was stolen", "my card has not come", "a new debit card"],
    "loans": ["a mortgage", "my loan's interest", "borrowing money", "repaying my loan early"],
    "login": ["my password", "signing in", "the login code", "resetting my password"],
}
OPENINGS = ["Help with", "A question on", "I need advice on", "Please look at", "Trouble with"]
ROWS = [
    {"question": f"{opening} {thing}{ending}", "answer": label}
    for label, things in THINGS.items()
    for thing in things
    for opening in OPENINGS
    for ending in (".", ", please.")
]
# Nothing in the words of these tells their label.
CODED = [{"question": f"Ticket {n}", "answer": [*THINGS][n * 7919 % 11 % 3]} for n in range(40)]
HOW = {"learn": True, "max_error": 0.1}


@pytest.fixture(autouse=True)
def embedder(store, monkeypatch):
    monkeypatch.setenv("ASSAY_EMBEDDER", "auto")


def teacher(needs_examples=False):
    def reply(request):
        asked = request.prompt.rpartition("Now the new case")[2]
        if needs_examples and asked == request.prompt:
            return "cards"
        return next(it["answer"] for it in reversed(ROWS + CODED) if it["question"] in asked)

    return ScriptedModel(reply, name="m", price=Price(1, 1))


async def test_a_classifier_alone_answers_with_no_model_and_declines_other_subjects(cli):
    shouted = [it | {"answer": it["answer"].upper()} for it in ROWS[::10]]
    rows = [*shouted, *(it for at, it in enumerate(ROWS) if at % 10)]
    found = await tune(rows, samples=0, **HOW)
    assert (found.trained_on, found.tested_on, found.usage.calls) == (60, 60, 0)
    assert found.summary.endswith("no model is called.")
    Path("away").mkdir()
    found.policy.save("away/p.toml")
    texts = ["Help with my card is lost!", "Who painted the Mona Lisa?", "ᚠᚢᚦᚨᚱᚲ ᚷᚹᚺ ᚾᛁᛃ"]
    known, other, unread = await solve_many(texts, policy="away/p.toml")
    assert (known.value, known.answered_by, known.usage.calls) == ("cards", "classifier", 0)
    assert (other.status, unread.status, unread.value) == ("abstained", "abstained", None)
    assert (known.calibrated, other.confidence) == (True, None)
    done = cli("solve", texts[0], "--policy", "away/p.toml", "--json")
    assert json.loads(done.stdout)["answered_by"] == "classifier"
    compared = await compare(ROWS[:3], ["single"], policy="away/p.toml", models=teacher())
    assert [each.score for each in compared.arms[:2]] == [1, 1]
    assert len((await compare(ROWS[:3], policy="away/p.toml")).arms) == 1

    (beside,) = Path("away").glob("classifier-*.json")
    text = beside.read_text()
    beside.write_bytes(text.replace("\n", "\r\n").encode())
    assert Policy.load("away/p.toml").models == []
    for edited, why in [
        (text.replace('"cards"', '"debts"'), "void"),
        (text.replace('"version": 1', '"version": 2'), "not a classifier of version 1"),
        (text[:-100], "not a classifier"),
        (text.replace('"rows": 60', '"rows": 61'), "cut short"),
    ]:
        beside.write_text(edited)
        with pytest.raises(UsageError, match=why):
            Policy.load("away/p.toml")


async def test_the_model_gets_only_what_the_classifier_passes_on():
    model = teacher()
    found = await tune(ROWS + CODED, models=model, samples=1, examples=0, **HOW)
    assert (found.measured.coverage, found.measured.by_stage[0] > 0.6) == (1, True)
    live = await solve_many(ROWS[:5] + CODED, policy=found.policy)
    assert {each.answered_by for each in live[:5]} == {"classifier"}
    assert live.usage.calls == sum(each.answered_by == "m" for each in live) > 15


async def test_examples_in_the_prompt_are_taken_if_they_help_and_a_resume_is_the_same():
    how = HOW | {"models": teacher(needs_examples=True), "samples": 1}
    found = await tune(ROWS[::2] + CODED, **how)
    assert (found.examples, found.measured.coverage) == (True, 1)
    again = await tune(ROWS[::2] + CODED, resume_run_id=found.run_id, **how)
    assert again.usage.calls == found.usage.calls
    assert again.to_dict()["policy"] == found.to_dict()["policy"]
    found.policy.save("p.toml")
    await solve("Ticket 3, 5 and 8 from before", policy="p.toml", models=how["models"])
    assert "verified answers" in how["models"].requests[-1].prompt


async def test_it_learns_from_a_matched_model():
    texts, model = [each["question"] for each in ROWS], teacher()
    found = await tune(texts, labels=THINGS.keys(), learn=True, match=model, min_agreement=0.9)
    assert (len(model.requests), found.measured.by_stage[0] > 0.8) == (120, True)
    assert "no model" not in found.summary
    assert (await solve("Where is the Nile? Ticket 1", policy=found.policy)).answered_by == "m"


@pytest.mark.parametrize(
    ("rows", "how", "message"),
    [
        ([it | {"answer": it["question"]} for it in ROWS], {}, "needs the labels"),
        (ROWS, {"verifier": bool}, "does not go with a check"),
        (ROWS, {"prompt": ["A {question}", "B {question}"]}, "one prompt"),
        (ROWS, {"learn": False, "samples": 0}, "samples"),
    ],
)
async def test_what_cannot_be_learned_is_refused(rows, how, message):
    with pytest.raises(UsageError, match=message):
        await tune(rows, models=ScriptedModel([]), **HOW | how)


def test_a_training_row_is_predicted_as_if_it_had_been_left_out():
    vectors = np.random.default_rng(0).normal(size=(30, 4)).astype(np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    answers = ["ab"[int(each[0] > 0)] for each in vectors]
    _, unseen = train(vectors, answers, ["a", "b"], "e")
    without, _ = train(vectors[1:], answers[1:], ["a", "b"], "e")
    scores = kernel(without.vectors @ vectors[0]) @ without.weights
    assert unseen[0].margin == pytest.approx(without.prediction(scores, 1).margin, abs=0.002)


def test_a_classifier_of_version_1_opens_and_predicts_the_same():
    text = Path(__file__).with_name("classifier_1.json").read_text()
    classifier = Classifier.from_json(text, "it")
    found = classifier.predict("I lost my card")
    assert (classifier.as_json(), classifier.digest[:12]) == (text, "cec1448eb491")
    assert (found.label, found.margin) == ("cards", pytest.approx(0.68, abs=0.03))
