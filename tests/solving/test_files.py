"""A question's files reach every call, and no answer is reused for other files."""

import json
import os
import re
from dataclasses import replace
from pathlib import Path

import pytest
import sqlalchemy as sa
from loopback import prompt_of
from sample_files import SCAN, pdf, picture, text_file, words

from assay import BudgetExhausted, Expert, Memory, UsageError, Workflow, agent, feedback, solve
from assay.core.keys import guard
from assay.store import tables
from assay.store.database import open_database
from assay.store.deleting import delete_run
from assay.store.runs import run_steps
from assay.strategies.registry import STRATEGIES, find_strategy
from assay.testing import ScriptedModel


def reading(**keywords):
    """It answers with the total in its files."""

    def reply(request):
        return "Answer: " + re.findall(r"total=(\w+)", request.prompt)[-1]

    return ScriptedModel(reply, **keywords)


def stored(location):
    with open_database(location) as database, database.transaction() as connection:
        return list(map(bytes, connection.scalars(sa.select(tables.files.c.data))))


def look_up(word: str) -> str:
    """Look a word up."""
    return word


@pytest.mark.parametrize("name", STRATEGIES.built_in)
async def test_every_call_of_every_strategy_has_the_files_once(name):
    model = ScriptedModel(lambda _: f"It may be one of many things, say {len(model.requests)}.")
    needs = {"repair": {"verifier": lambda _: False}, "agentic": {"tools": [look_up]}}
    files = [text_file("a.txt", "total=7"), picture("b.png")]
    await solve("What?", strategy=name, files=files, models=model, **needs.get(name, {}))
    assert model.requests
    for request in model.requests:
        assert sum(each.content.count("total=7") for each in request.messages) == 1
        assert [it.name for each in request.messages for it in each.attachments] == ["b.png"]


async def test_an_agent_in_a_strategy_adds_its_files_to_the_questions():
    async def own(task):
        return await agent("Well?", files=[*task.files, text_file("b", "total=2")], schema=str)

    model = ScriptedModel('"fine"')
    await solve("What?", strategy=own, files=text_file("a", "total=1"), models=model)
    assert re.findall(r"total=\d", model.requests[0].prompt) == ["total=1", "total=2"]


async def test_the_labels_come_before_the_files():
    model = ScriptedModel('{"label": "spam"}')
    how = {"labels": ["spam", "ham"], "strategy": "single", "models": model}
    await solve("Which?", files=[text_file("a", "Buy now")], **how)
    assert re.search(r"(?s)^Choose.*ham.*\n\nThe file a:.*\]\n\nWhich\?$", model.requests[0].prompt)


@pytest.mark.parametrize(
    "how",
    [
        lambda model, blind: {"strategy": "vote", "models": [model, blind]},
        lambda model, blind: {"strategy": "best-of", "judge": blind},
        lambda model, blind: {"strategy": "single", "judge": blind, "confidence": True},
        lambda model, blind: {"strategy": "panel", "experts": [Expert("a", "b", model=blind)]},
    ],
)
async def test_a_model_that_cannot_see_is_refused_before_any_call(how):
    model, blind = ScriptedModel("ok"), ScriptedModel("ok", name="blind", sees_images=False)
    with pytest.raises(UsageError, match=r"blind cannot see pictures, and a\.png is a picture"):
        await solve("What?", files=[picture("a.png")], **{"models": model} | how(model, blind))
    assert not model.requests + blind.requests


async def test_a_judge_that_is_not_asked_need_not_see_but_any_agents_model_must():
    blind = ScriptedModel("ok", sees_images=False)
    how = {"strategy": "single", "models": ScriptedModel("red"), "judge": blind}
    assert (await solve("What?", files=[picture("a.png")], **how)).answer == "red"
    with pytest.raises(UsageError, match="cannot see"):
        await Workflow(lambda: agent("What?", files=["a.png"]), model=blind).run()
    assert not blind.requests


async def test_a_resume_asks_again_only_if_the_content_changed():
    model, run_id, found = reading(), None, []
    for total in (1, 1, 2, 1):
        files = [text_file("a.txt", f"total={total}")]
        how = {"models": model, "strategy": "single", "resume_run_id": run_id}
        outcome = await solve("Total?", files=files, **how)
        run_id = outcome.run_id
        found.append((outcome.short_answer, len(model.requests)))
    assert found == [("1", 1), ("1", 1), ("2", 2), ("1", 2)]


async def test_a_verdict_is_not_reused_for_another_file():
    async def check(answer):
        return await agent("Is it right?", model=reading()) == answer

    how = {"verifier": check, "models": ScriptedModel("Answer: 1"), "strategy": "single"}
    first = await solve("Total?", files=[text_file("a", "total=1")], **how)
    text_file("a", "total=2")
    second = await solve("Total?", files=["a"], resume_run_id=first.run_id, **how)
    assert (first.status, second.status) == ("verified", "failed")


async def test_a_budget_counts_a_files_text():
    model = reading()
    with pytest.raises(BudgetExhausted):
        await solve("Total?", files=text_file("a", "x " * 9000), models=model, budget_tokens=2000)
    assert not model.requests


async def test_a_file_is_stored_once_until_its_last_run_is_deleted(location):
    text = "total=7 " + "filler " * 20_000
    how = {"files": [text_file("a.txt", text), picture("b.png")], "models": reading()}
    vote = await solve("Total?", strategy="vote:n=8,stop=fixed", **how)
    one = await solve("Total?", strategy="single", **how | {"files": "a.txt"})
    assert len(stored(location)) == 2
    with open_database(location) as database:
        steps = run_steps(database, vote.run_id)
        assert len(steps) >= 8
        assert len(json.dumps([each.input for each in steps])) < len(text) / 10
        delete_run(database, vote.run_id)
        assert stored(location) == [text.encode()]
        delete_run(database, one.run_id)
    assert stored(location) == []


async def test_a_key_in_a_file_is_not_stored(store):
    guard("sk-0123456789abcdef")
    await solve("Total?", files=text_file("a", "sk-0123456789abcdef total=1"), models=reading())
    assert stored(str(store)) == [b"[key] total=1"]


def test_the_command_resumes_from_anywhere_and_after_a_file_is_gone(cli, server, monkeypatch):
    server.respond = lambda body: "Answer: " + re.findall(r"total=(\w+)", prompt_of(body))[0]
    text_file("usual.txt", "total=0")
    Path("assay.toml").write_text('files = ["usual.txt"]')
    assert cli("solve", "Total?", "--strategy", "single").stdout == "Answer: 0\n"
    flags = "--strategy", "vote:n=3,stop=fixed", "--budget-calls", "1", "--json"
    done = cli("solve", "Total?", "--file", text_file("a\x1b.txt", "total=7"), *flags)
    run_id = json.loads(done.stdout)["run_id"]
    assert "with a.txt" in cli("runs", "show", run_id).stdout
    os.remove("a\x1b.txt")
    os.mkdir("elsewhere")
    monkeypatch.chdir("elsewhere")
    assert cli("runs", "resume", run_id, "--budget-calls", "9").stdout == "Answer: 7\n"
    assert len(server.requests) == 4
    text_file("../a\x1b.txt", "total=8")
    assert cli("runs", "resume", run_id).stdout == "Answer: 8\n"
    refused = cli("solve", "Total?", "--file", "gone.txt")
    assert (refused.returncode, "gone.txt: No such file" in refused.stderr) == (2, True)


async def test_a_lessons_answer_is_recalled_only_for_the_same_file():
    model = ScriptedModel("Answer: 0")
    how = {"models": model, "strategy": "single", "memory": Memory(), "kind": "math"}
    for total in (111, 222):
        outcome = await solve("What is the total?", files=text_file("a", f"n={total}"), **how)
        await feedback(outcome.run_id, answer=f"{total}999")
    for files, recalled in [("n=111", ["111999"]), ("n=222", ["222999"]), ("n=3", []), ("", [])]:
        await solve("What is the total?", files=text_file("a", files) if files else None, **how)
        assert set(re.findall(r"\d+999", model.requests[-1].prompt)) == set(recalled)


async def test_memory_reads_pdfs_and_says_what_it_cannot(cli, caplog):
    memory = Memory()
    await memory.add([Path(pdf("Free_returns.pdf", words("Returns take 30 days."), SCAN)), "Own."])
    (hit,) = await memory.search("returns")
    assert (hit.title, hit.text) == ("Free returns", "Returns take 30 days.")
    assert "no text on page 2" in caplog.text
    assert "1 already there" in cli("memory", "add", ".").stderr
    refused = cli("memory", "add", pdf("scan.pdf", SCAN + words("Page 1")))
    assert (refused.returncode, "scan.pdf has no text" in refused.stderr) == (2, True)


async def test_a_model_in_a_strategys_options_has_to_see_too():
    model, blind = ScriptedModel("ok"), ScriptedModel("ok", name="blind", sees_images=False)
    for options in ({"synthesize_model": blind}, {"angle_models": [model, blind]}):
        chosen = replace(find_strategy("reflection"), options=options)
        with pytest.raises(UsageError, match="blind cannot see"):
            await solve("What?", files=[picture("a.png")], models=model, strategy=chosen)
    assert not model.requests
