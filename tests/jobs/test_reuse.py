"""A job that is run again reuses only what would be asked in the same way."""

import contextlib
import json
from pathlib import Path

import pytest
from loopback import prompt_of
from oracle import cast
from quiz import knowing, number_in, questions

from assay import AttemptLog, Endpoint, Expert, Memory, UsageError, agent, compare, solve, tune
from assay.runtime.models import Models
from assay.runtime.settings import Settings
from assay.testing import ScriptedModel

MINE = """
from pathlib import Path
from assay import agent

TERMS = Path("terms.txt").read_text().split()

async def mine(task):
    with open("log.txt", "a+") as log:
        log.write(Path("log.txt").read_text()[:1] + ".")
    return await agent(f"{Path('prompt.txt').read_text()} {task.question}")
"""


def polite(prompt):
    """Right only if it is asked nicely."""
    return f"Answer: {number_in(prompt) if 'Please' in prompt else -1}"


@pytest.mark.parametrize("change", ["thinking", "endpoint"])
async def test_a_model_that_is_set_up_otherwise_is_asked_again(server, monkeypatch, change):
    def reply(body):
        return f"Answer: {-1 if 'reasoning_effort' in body else number_in(prompt_of(body))}"

    server.respond, data = reply, questions(14)
    how = {"max_error": 0.5, "samples": 1}
    tuned, compared = await tune(data, **how), await compare(data, ["single"])
    assert (tuned.certified, compared.arms[0].score) == (True, 1)
    new = {}
    if change == "thinking":
        monkeypatch.setenv("ASSAY_DISABLE_THINKING", "true")
    else:
        new["endpoints"] = {"openai": Endpoint(extra_body={"reasoning_effort": "none"})}
    assert not (await tune(data, **how, **new, resume_run_id=tuned.run_id)).certified
    again = await compare(data, ["single"], **new, resume_run_id=compared.run_id)
    assert again.arms[0].score == 0
    with pytest.raises(UsageError, match="void"):
        await solve("Item 1?", policy=tuned.policy, **new)
    monkeypatch.delenv("ASSAY_DISABLE_THINKING", raising=False)
    assert (await tune(data, **how, resume_run_id=tuned.run_id)).certified
    assert len(server.requests) == 4 * 14


def test_only_the_embedded_models_requests_are_keyed_by_its_weights(server, monkeypatch):
    pytest.importorskip("llguidance")
    monkeypatch.setenv("ASSAY_LOCAL_INT8", "false")
    models = Models(Settings().with_environment(), None)
    found = [models.resolve(name)._conditions for name in ("local:any", "openai:any")]
    assert found == [{"local_int8": False}, {}]


async def test_a_function_runs_again_and_pays_only_for_new_requests():
    async def mine(task):
        await agent(f"First, {task.question}")
        return await agent(f"{Path('prompt.txt').read_text()} {task.question}")

    model, run_id, found = ScriptedModel(lambda request: polite(request.prompt)), None, []
    for text in ("Please.", "Please.", "Now.", "Please."):
        Path("prompt.txt").write_text(text)
        done = await compare(
            questions(3), [mine], models=model, baselines=False, resume_run_id=run_id
        )
        run_id = done.run_id
        found.append((done.arms[0].score, done.arms[0].usage.calls, len(model.requests)))
    assert found == [(1, 6, 6), (1, 6, 6), (0, 6, 9), (1, 6, 9)]


async def test_evidence_never_comes_from_another_address_and_a_solve_warns(
    server, monkeypatch, caplog
):
    server.respond = lambda body: polite(
        prompt_of(body) + " Please" * ("/new" not in server.paths[-1])
    )
    how = {"max_error": 0.5, "samples": 1}
    tuned, solved = await tune(questions(14), **how), await solve("Item 1?")
    monkeypatch.setenv("OPENAI_BASE_URL", server.url.replace("/v1", "/new/v1"))
    assert tuned.certified
    assert not (await tune(questions(14), **how, resume_run_id=tuned.run_id)).certified
    assert not caplog.text
    assert (await solve("Item 1?", resume_run_id=solved.run_id)).short_answer == "1"
    assert "came from another address" in caplog.text
    await solve("Item 1?", policy=tuned.policy)
    assert "tuned before the path of a server's address changed" in caplog.text


async def test_a_policy_abstains_if_its_function_asks_in_other_words(caplog):
    words = {"start": "Please."}

    async def mine(task):
        return await agent(f"{words['start']} {task.question}")

    model = ScriptedModel(lambda request: polite(request.prompt))
    found = await tune(questions(14), models=model, strategies=[mine], max_error=0.5, samples=1)
    assert (await solve("Item 99?", policy=found.policy)).calibrated
    words["start"] = "Now."
    outcome = await solve("Item 99?", policy=found.policy)
    assert (outcome.status, outcome.confidence) == ("abstained", None)
    assert "does not ask in the words" in caplog.text


async def test_an_arm_that_drops_the_instructions_is_pointed_out():
    async def bare(task):
        return await agent(task.question)

    async def fair(task):
        return (await AttemptLog(task).answer()).text

    found = await compare(
        questions(1), [bare, fair], models=knowing("m"), instructions="Be brief.", baselines=False
    )
    assert [each.partition(", as")[0] for each in found.warnings] == [
        "bare did not pass on the instructions or the answer's format"
    ]


def test_a_policy_moves_with_the_folder_of_its_function(cli, server):
    server.respond = lambda body: polite(prompt_of(body))
    Path("old").mkdir()
    Path("old/mine.py").write_text(
        MINE.replace('Path("terms.txt")', "Path(__file__)").replace(
            "Path('prompt.txt')", "Path(__file__).with_name('prompt.txt')"
        )
    )
    Path("old/prompt.txt").write_text("Please.")
    Path("q.jsonl").write_text("\n".join(map(json.dumps, questions(14))))
    with contextlib.chdir("old"):
        goal = "--max-error", "0.5", "--samples", "1"
        cli("tune", "../q.jsonl", "--out", "p.toml", "--strategy", "mine.py:mine", *goal)
    Path("old").rename("new")
    assert cli("solve", "Item 3?", "--policy", "new/p.toml").stdout == "Answer: 3\n"
    Path("new/prompt.txt").write_text("Now.")
    assert "new/prompt.txt, which has changed" in cli("solve", "q", "--policy", "new/p.toml").stderr


async def test_a_changed_expert_is_asked_again():
    model, run_id = cast(["Answer: 1"]), None
    for looks_for in ("doses", "diets"):
        how = {"models": model, "baselines": False, "experts": [Expert("vet", looks_for)]}
        arm = "panel:experts=vet,max_rounds=2,min_rounds=2"
        run_id = (await compare(questions(1), [arm], **how, resume_run_id=run_id)).run_id
        assert any(f"Look for {looks_for}" in each.prompt for each in model.requests)


async def test_a_changed_judge_is_asked_again(server, monkeypatch):
    server.script('{"critique": "Fine.", "score": 10}')
    how = {"models": knowing("m"), "baselines": False}
    monkeypatch.setenv("JUDGE_MODEL_CONFIG", "openai:first")
    found = await compare(questions(1), ["self-refine"], **how)
    monkeypatch.setenv("JUDGE_MODEL_CONFIG", "openai:second")
    await compare(questions(1), ["self-refine"], **how, resume_run_id=found.run_id)
    assert [each["model"] for each in server.requests] == ["first", "second"]


async def test_a_frozen_memory_is_read_as_it_is_now():
    model = ScriptedModel(lambda request: f"Answer: {7 if 'seven' in request.prompt else 0}")
    data = [{"question": "Which is the lucky number?", "answer": 7}, *questions(1, start=5)]
    how = {"models": model, "memory": "frozen"}
    first = await compare(data, ["single"], **how)
    await Memory().add(["The lucky number is seven."])
    second = await compare(data, ["single"], **how, resume_run_id=first.run_id)
    assert (first.arms[0].score, second.arms[0].score, len(model.requests)) == (0, 0.5, 3)


def test_a_function_in_a_file_goes_from_tune_to_batch_and_its_edits_void_the_policy(cli, server):
    server.respond = lambda body: polite(prompt_of(body))
    Path("mine.py").write_text(MINE)
    Path("terms.txt").write_text("a b")
    Path("prompt.txt").write_text("Please.")
    Path("q.jsonl").write_text("\n".join(map(json.dumps, questions(14))))
    arm = "--strategy", "mine.py:mine"
    tuning = "tune", "q.jsonl", "--out", "p.toml", "--max-error", "0.5", "--samples", "1"
    assert cli(*tuning, *arm, "--max-tokens", "20").returncode == 0
    assert {each["max_tokens"] for each in server.requests} == {20}

    def answers(*how):
        done = cli("batch", "q.jsonl", "--limit", "2", "--out", "out.jsonl", *how)
        rows = Path("out.jsonl").read_text().splitlines()
        return [json.loads(each)["answer"] for each in rows] if not done.returncode else done.stderr

    assert answers("--policy", "p.toml") == ["Answer: 0", "Answer: 1"]
    Path("prompt.txt").write_text("Now.")
    assert answers(*arm) == ["Answer: -1"] * 2
    assert "void: its function reads prompt.txt" in answers("--policy", "p.toml")
    Path("prompt.txt").write_text("Please.")
    Path("terms.txt").write_text("a c")
    assert "void: its function reads terms.txt" in answers("--policy", "p.toml")
    Path("mine.py").write_text(MINE + "TABLE = {}\n")
    assert "void: mine.py:mine has changed" in answers("--policy", "p.toml")


async def test_a_saved_policy_asks_for_a_function_that_was_passed_in_python():
    async def mine(task):
        return await agent(f"Please. {task.question}")

    async def other(task):
        return await agent(task.question)

    model = ScriptedModel(lambda request: polite(request.prompt))
    found = await tune(questions(14), models=model, strategies=[mine], max_error=0.5, samples=1)
    assert (await solve("Item 3?", policy=found.policy)).short_answer == "3"
    found.policy.save("p.toml")
    with pytest.raises(UsageError, match="the function mine, which was passed in Python"):
        await solve("Item 3?", policy="p.toml", models=model)
    with pytest.raises(UsageError, match="void: the function mine has changed"):
        await solve("Item 3?", policy="p.toml", models=model, strategy=other)
    both = await compare(questions(2), [mine], policy="p.toml", models=model, baselines=False)
    assert [each.score for each in both.arms] == [1, 1]
