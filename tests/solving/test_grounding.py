"""Grounded answers and their sources."""

import json
from pathlib import Path

import pytest
from sample_files import pdf, words

from assay import Memory, Passage, RequestTimeout, compare, solve, solve_many, tune
from assay.parts.quotations import located
from assay.testing import ScriptedModel

RULE = "Returns are free for 30 days."
HANDBOOK = f"The shop opens at nine. {RULE} The warranty lasts 90 days."
ASKED = "For how long are returns free?"


def reader(answer, quote=RULE, ruling="yes"):
    check = f'Quote: "{quote}"\nSupported: {ruling}'
    return ScriptedModel(lambda it: check if "A proposed answer" in it.prompt else answer)


async def ask(model, question=ASKED, **options):
    Path("handbook.txt").write_text(HANDBOOK)
    how = {"grounded": True, "models": model, "files": ["handbook.txt"]}
    return await solve(question, **how | options)


@pytest.mark.parametrize("strategy", ["single", "vote", "panel", "reflection"])
async def test_a_supported_answer_names_its_source(strategy):
    outcome = await ask(reader("Answer: 30 days", RULE.upper()), strategy=strategy)
    assert (outcome.status, outcome.short_answer) == ("answered", "30 days")
    assert outcome.sources == [Passage(text=HANDBOOK, file="handbook.txt", quote=RULE)]


@pytest.mark.parametrize("given", ["as a note", "as a file"])
async def test_a_pdf_source_has_its_page(given):
    file = pdf("rules.pdf", words("The shop opens at nine."), words(RULE))
    await Memory().add(Path(file))
    how = {"files": [file]} if given == "as a file" else {"files": None, "memory": "frozen"}
    (source,) = (await ask(reader("Thirty days."), **how)).sources
    assert (source.file, source.page, source.quote) == ("rules.pdf", 2, RULE)


async def test_with_nothing_recalled_it_abstains_and_calls_no_model():
    await Memory().add("Parking is behind the building.")
    model = reader("Answer: 60 days")
    outcome = await ask(model, files=None, memory="frozen", strategy="vote", confidence=True)
    assert (outcome.status, outcome.stop_reason) == ("abstained", "no_sources")
    assert (outcome.confidence, model.requests) == (None, [])


@pytest.mark.parametrize(
    ("model", "why"),
    [
        (reader("Answer: 60 days", "Returns are free for 60 days."), "no quotation"),
        (reader("Answer: 30 days", f"{RULE} Ask any clerk."), "no quotation"),
        (reader("Answer: 3 days", "free for 3"), "no quotation"),
        (reader("Answer: 30 days", "days"), "no quotation"),
        (reader("Answer: 30 days", ruling="no"), "does not support"),
        (reader("Answer: 90 days"), "has 90"),
        (reader("Answer: sixty days"), "has sixty"),
        (reader("They cost 5 euros after that.\nAnswer: 30 days"), "has 5"),
        (reader("They are free for 30 days, except in Norway."), "has Norway"),
        (reader('It says "you may bring anything back for free". Answer: 30 days'), "quotes"),
        (reader("Not stated."), "found no answer"),
    ],
)
async def test_an_answer_without_support_is_withheld(model, why):
    outcome = await ask(model, strategy="vote:n=3")
    assert (outcome.status, outcome.answer) == ("abstained", "Not stated in the sources.")
    assert (outcome.short_answer, outcome.confidence, outcome.sources) == (None, None, [])
    assert why in outcome.details["unsupported"]["why"]


async def test_one_answer_among_refusals_does_not_stand():
    replies = ["I don't know.", "Answer: 30 days", "I don't know."]
    outcome = await ask(ScriptedModel(replies), strategy="vote:n=3,stop=fixed")
    assert outcome.stop_reason == "not_stated"


async def test_an_answer_that_could_not_be_checked_does_not_stand(monkeypatch):
    monkeypatch.setenv("ASSAY_RETRIES", "0")
    outcome = await ask(reader("Answer: 30 days"), budget_calls=1)
    assert (outcome.status, outcome.stop_reason) == ("abstained", "budget")
    outcome = await ask(ScriptedModel(["Answer: 30 days", RequestTimeout("Too slow.")]))
    assert (outcome.status, outcome.stop_reason) == ("abstained", "provider_error")


async def test_labels_and_records_are_grounded_too():
    labelled = await ask(reader("free"), labels=["free", "paid"], strategy="single")
    assert (labelled.value, labelled.sources[0].quote) == ("free", RULE)
    schema = {"type": "object", "properties": {"days": {"type": "integer"}}}
    outcomes = [await ask(reader(json.dumps({"days": it})), schema=schema) for it in (30, 45)]
    assert [(it.status, it.value) for it in outcomes] == [
        ("verified", {"days": 30}),
        ("abstained", None),
    ]


@pytest.mark.parametrize(
    ("text", "quotation", "quote"),
    [
        (
            "It is not true that cats are allowed. Dogs are.",
            "cats are allowed",
            "It is not true that cats are allowed.",
        ),
        (
            "An inter-\nnational fee of 4 m^2",
            "international fee of 4 m²",
            "An inter-\nnational fee of 4 m^2",
        ),
        ("Item   Price\nTea     3\nCake    5", "Tea 3", "Tea     3"),
        ("营业时间是九点。三十天内可以免费退货。", "可以免费退货", "三十天内可以免费退货。"),
        (
            "One is here. Skip this. Two is there.",
            "One is ... Two is",
            "One is here. … Two is there.",
        ),
        ("Give no refunds to\nGold members.", "Gold members.", "Give no refunds to\nGold members."),
        ("It is false that the fee is due. The fee is due.", "The fee is due.", "The fee is due."),
        ("It weighs 1.5 kg.", "weighs 15 kg", None),
        ("The scatter is wide.", "cat ter is", None),
    ],
)
def test_a_quotation_is_given_as_the_source_has_it(text, quotation, quote):
    found = located(quotation, [Passage(text=text)])
    assert (found and found[0].quote) == quote


async def test_without_grounding_the_recalled_notes_are_listed_unchecked():
    await Memory().add([{"title": "Returns", "text": RULE}])
    outcome = await solve(ASKED, models=ScriptedModel("For ever."), memory="frozen")
    assert outcome.sources == [Passage(text=RULE, title="Returns")]


ROWS = [{"context": HANDBOOK, "question": f"{n}. {ASKED}", "answer": "30 days"} for n in range(16)]


@pytest.mark.parametrize("prompt", [None, "{context}\n\nQ: {question}"])
async def test_a_rows_passage_is_a_source_and_its_question_is_not(prompt):
    how = {"grounded": True, "prompt": prompt}
    outcomes = await solve_many(ROWS[:1], models=reader("Answer: 30 days"), **how)
    assert outcomes.to_dicts()[0]["sources"][0]["title"] == "context"
    (outcome,) = await solve_many(ROWS[:1], models=reader("Answer: long", ASKED), **how)
    assert outcome.status == "abstained"


async def test_to_abstain_is_right_only_where_the_gold_says_there_is_no_answer():
    rows = [ROWS[0], ROWS[1] | {"answer": "unanswerable"}]
    found = await compare(rows, ["single"], models=reader("Not stated."), grounded=True)
    assert [it.answers[0].score for it in found.questions] == [0, 1]
    assert (found.arms[0].abstained, found.arms[0].wrong) == (2, 0)
    assert any("1 of them where there is no answer, which is right" in it for it in found.warnings)
    many = [rows[n % 2] | {"question": f"{n}?"} for n in range(6)]
    found = await compare(many, ["single"], models=reader("Not stated."), grounded=True)
    assert found.arms[0].classes.accuracy == found.arms[0].score == 0.5


async def test_the_count_of_wrong_answers_does_not_hide_the_undecided():
    rows = [ROWS[0] | {"answer": "a month or so"}, ROWS[1] | {"context": "The shop is shut."}]
    found = await compare(rows, ["single"], models=reader("Answer: 30 days"), grounded=True)
    assert (found.arms[0].abstained, found.arms[0].undecided) == (1, 1)
    assert any("0 were wrong, and 1 more may be." in it for it in found.warnings)


@pytest.mark.parametrize("strategies", [[], ["best-of:n=1"]])
async def test_a_policy_is_measured_and_used_with_its_grounding(strategies):
    model = reader("Answer: 30 days")
    how = {"models": model, "max_error": 0.4, "samples": 1, "strategies": strategies}
    policy = (await tune(ROWS, grounded=True, **how)).policy
    rows = [ROWS[0], ROWS[0] | {"context": "The shop is shut."}, {"question": ASKED}]
    outcomes = await solve_many(rows, policy=policy, models=model)
    assert [(it.status, len(it.sources), it.usage.calls) for it in outcomes] == [
        *(("answered", 1, 2), ("abstained", 0, 2), ("abstained", 0, 0))
    ]
