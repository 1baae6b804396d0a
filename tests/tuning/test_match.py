import re
from pathlib import Path

import pytest
from quiz import PARITY, number_in, rating

from assay import Price, UsageError, feedback, solve, solve_many, tune
from assay.testing import ScriptedModel

ROWS = [f"Item {n}?" for n in range(120)]
HOW = {"labels": PARITY, "min_agreement": 0.9}


def dear(reply=lambda n: PARITY[n % 2]):
    return ScriptedModel(lambda it: reply(number_in(it.prompt)), name="dear", price=Price(20, 20))


async def test_agreement_is_promised_without_labels_and_never_called_right():
    cheap, matched = rating("cheap", 0.5), dear()
    found = await tune(ROWS, models=cheap, match=matched, **HOW)
    assert found.summary.startswith("Agrees with dear on at least 90% of such questions")
    assert (len(cheap.requests), len(matched.requests)) == (120, 120)
    found.policy.save("p.toml")
    found.write_report("r.html")
    for text in (
        str(found),
        *(re.sub("(?s)<style.*</style>", "", Path(it).read_text()) for it in ("p.toml", "r.html")),
    ):
        assert not re.search(r"\b(right|wrong|correct\w*|accura\w+)\b", text)

    live = await solve_many(ROWS, policy="p.toml", models=[cheap, matched])
    agreeing = sum(each.value == PARITY[n % 2] for n, each in enumerate(live))
    assert agreeing / 120 == pytest.approx(found.measured.accuracy)
    assert sum(it.answered_by == "dear" for it in live) / 120 == found.measured.by_stage[1] < 0.5
    assert not any(each.calibrated for each in live)
    assert (await feedback(live[0].run_id, correct=True)).drift is None


async def test_a_cheap_model_that_is_no_help_is_left_out():
    found = await tune(ROWS, models=rating("cheap", 1, price=10), match=dear(), **HOW)
    assert (found.certified, found.policy.models) == (True, ["dear"])
    assert "cheap is no help" in str(found)


async def test_without_probabilities_the_cheap_model_votes():
    def reply(request):
        n = number_in(request.prompt)
        return PARITY[(n + (n % 3 == 0 and request.temperature == 0)) % 2]

    cheap = ScriptedModel(reply, name="cheap", price=Price(1, 1))
    found = await tune(ROWS, models=cheap, match=dear(), **HOW)
    assert (found.measured.wrong, found.measured.calls > 1, "cheap" in found.policy.models) == (
        0,
        True,
        True,
    )
    assert "No log-probabilities" in found.signals


async def test_rows_that_the_matched_model_cannot_answer_are_left_out():
    matched = dear(lambda n: PARITY[n % 2] if n % 4 else "I cannot say.")
    found = await tune(ROWS, models=rating("cheap"), match=matched, **HOW)
    assert (found.certified, found.tested_on) == (True, 90)
    assert "Questions that dear gave no answer to (30) are left out." in found.warnings


async def test_a_budget_is_kept_and_a_resume_pays_for_nothing_twice():
    how = HOW | {"models": rating("cheap"), "match": dear()}
    first = await tune(ROWS, budget_calls=30, **how)
    assert (first.certified, first.usage.calls) == (False, 30)
    second = await tune(ROWS, resume_run_id=first.run_id, **how)
    assert (second.usage.calls, len(how["match"].requests)) == (240, 120)
    assert (await solve("Item 500?", policy=second.policy)).status == "answered"


@pytest.mark.parametrize(
    ("how", "message"),
    [
        ({"max_error": 0.1}, "no labels, so no error"),
        ({"match": None}, "name that one with match"),
        ({"match": ["a", "b"]}, "match is one model"),
        ({"min_agreement": 90}, "between 0 and 1"),
        ({"strategies": ["vote"]}, "takes no strategy"),
        ({"models": dear()}, "something cheaper"),
    ],
)
async def test_what_cannot_be_matched_is_refused(how, message):
    with pytest.raises(UsageError, match=message):
        await tune(ROWS, **HOW | {"models": ScriptedModel([]), "match": dear()} | how)
