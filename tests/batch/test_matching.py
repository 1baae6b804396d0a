import csv
import json
import re
from pathlib import Path

import pytest
from quiz import PARITY, number_in, rating

from assay import Price, RequestError, UsageError, solve_many
from assay.testing import ScriptedModel

ROWS = [f"Item {n}?" for n in range(100)]
HOW = {"labels": PARITY, "min_agreement": 0.8, "keep": None}


def dear(reply=lambda n: PARITY[n % 2]):
    return ScriptedModel(lambda it: reply(number_in(it.prompt)), name="dear", price=Price(20, 20))


async def test_each_row_says_who_answered_and_the_costs_add_up():
    cheap, matched = rating("cheap"), dear()
    found = await solve_many(ROWS, models=cheap, match=matched, **HOW)
    by_dear = [n for n, each in enumerate(found) if each.answered_by == "dear"]
    assert sorted(number_in(each.prompt) for each in matched.requests) == by_dear
    assert (len(cheap.requests), len(by_dear) < 70) == (100, True)
    assert all(found[n].value == PARITY[n % 2] and found[n].confidence is None for n in by_dear)
    assert sum(each.usage.cost_usd for each in found) == pytest.approx(found.usage.cost_usd)
    assert found.promise == (
        "At least 80% of the 100 answers agree with dear, with 90% confidence; it was asked about "
        f"{len(by_dear)} of 100 rows."
    )


async def test_a_budget_stops_it_with_no_promise_and_a_resume_pays_for_nothing_twice():
    cheap, matched, run_id = rating("cheap"), dear(), None
    for budget in (10, 60, 110):
        how = HOW | {"budget_calls": budget, "resume_run_id": run_id}
        found = await solve_many(ROWS, models=cheap, match=matched, **how)
        assert (found.promise, found.usage.calls) == (None, budget)
        assert "cheap" not in {each.answered_by for each in found}
        run_id = found.run_id
    found = await solve_many(ROWS, models=cheap, match=matched, resume_run_id=run_id, **HOW)
    assert len(matched.requests) == sum(each.answered_by == "dear" for each in found)
    assert (len(cheap.requests), bool(found.promise)) == (100, True)


async def test_nothing_is_promised_while_rows_are_lost_to_an_outage():
    matched = dear(lambda n: RequestError("Overloaded.") if n % 2 else "even")
    found = await solve_many(ROWS, models=rating("cheap"), match=matched, **HOW)
    assert found.promise is None


async def test_an_outage_of_the_cheap_model_stops_it_before_the_dear_one_is_paid():
    cheap, matched = ScriptedModel(lambda _: RequestError("Overloaded.")), dear()
    found = await solve_many(ROWS, models=cheap, match=matched, **HOW)
    assert (found.promise, matched.requests, "Overloaded" in found.stopped) == (None, [], True)


async def test_a_looser_agreement_keeps_the_dear_answers_that_were_paid_for():
    how = HOW | {"models": rating("cheap"), "match": dear()}
    strict = await solve_many(ROWS, **how | {"min_agreement": 0.99})
    loose = await solve_many(ROWS, resume_run_id=strict.run_id, **how)
    assert sum(each.answered_by == "dear" for each in loose) == len(how["match"].requests)
    assert sum(each.usage.cost_usd for each in loose) == pytest.approx(loose.usage.cost_usd)


async def test_rows_that_the_dear_model_cannot_answer_do_not_count_as_agreeing():
    matched = dear(lambda n: PARITY[n % 2] if n % 5 else "I cannot say.")
    found = await solve_many(ROWS, models=rating("cheap"), match=matched, **HOW)
    answers = sum(bool(each.answered_by) for each in found)
    share = float(re.match(rf"At least ([\d.]+)% of the {answers} answers", found.promise)[1])
    assert share == pytest.approx(100 - 2000 / answers, abs=0.1)
    assert share < 80


async def test_a_cheap_model_that_is_no_help_costs_little(caplog):
    cheap, matched = rating("cheap", 0), dear(lambda n: PARITY[(n + 1) % 2])
    found = await solve_many(ROWS, models=cheap, match=matched, **HOW)
    assert ({each.answered_by for each in found}, len(matched.requests)) == ({"dear"}, 100)
    assert len(cheap.requests) <= 24
    assert "cheap is no help here" in caplog.text


def test_the_command_with_a_server_that_has_no_probabilities(server, cli):
    Path("q.csv").write_text(
        "id,question\n0,\n" + "".join(f"{n},Item {n}?\n" for n in range(1, 61))
    )
    server.respond = lambda body: f"Answer: {number_in(body['messages'][-1]['content'])}"
    words = (
        "batch q.csv --out a.csv --model openai:small --match openai:big --min-agreement 70% --json"
    )
    done = cli(*words.split())
    found = json.loads(done.stdout)
    assert found["promise"].startswith("At least 70% of the 60 answers agree with openai:big")
    assert (found["promise"] in done.stderr, "whether two samples agree" in done.stderr) == (
        True,
        True,
    )
    rows = list(csv.DictReader(Path("a.csv").read_text("utf-8-sig").splitlines()))
    assert {each["answered_by"] for each in rows} == {"", "openai:small", "openai:big"}
    paid = len(server.requests)
    assert (cli(*words.split()).stdout, len(server.requests)) == (done.stdout, paid)


@pytest.mark.parametrize(
    ("how", "message"),
    [
        ({"strategy": "vote"}, "a strategy"),
        ({"provider_batch": True}, "provider_batch"),
        ({"match": None}, "name that one with match"),
        ({"models": [rating("a"), rating("b")]}, "one cheap model"),
    ],
)
async def test_what_cannot_be_matched_is_refused(how, message):
    with pytest.raises(UsageError, match=message):
        await solve_many(ROWS, **HOW | {"models": ScriptedModel([]), "match": dear()} | how)
