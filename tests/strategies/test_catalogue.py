"""What every strategy promises."""

import asyncio
import json
import re
import tomllib
from dataclasses import replace
from itertools import count
from pathlib import Path

import pytest
from oracle import lookup, play

import assay
from assay import Usage, Workflow, agent, events, solve
from assay.strategies.registry import STRATEGIES
from assay.testing import ScriptedModel

NEEDS = {
    "auto": {"verifier": lambda answer: (False, answer)},
    "repair": {"verifier": lambda answer: (False, answer)},
    "panel": {"memory": "frozen"},
    "agentic": {"tools": [lookup]},
    "ensemble": {"scorer": lambda answer: int(answer[-1]) / 4},
}
# Smaller than the defaults, because each step is crashed in turn.
OPTIONS = {
    "vote": ":n=8",
    "tree": ":branches=2,max_gan_rounds=1",
    "ensemble": ":max_calls=5",
    "panel": ":max_rounds=2,samples=2",
}
ONE_ANSWER = ("single", "agentic", "nearest")


@pytest.fixture(params=STRATEGIES.built_in)
def name(request):
    return request.param


def solving(name, script=play, question="Which?", **options):
    models = [ScriptedModel(script, name=each) for each in "ab"]
    spec = name + OPTIONS.get(name, "")
    arguments = {"kind": "math", "seed": 3, **NEEDS.get(name, {}), **options}
    return solve(question, strategy=spec, models=models, **arguments)


def same_run(outcome):
    return replace(outcome, usage=Usage(), run_id="")


async def test_a_crash_after_any_step_resumes_to_the_same_outcome(name):
    seen = []
    whole = await solving(name, on_event=seen.append)
    steps = sum(isinstance(each, events.StepFinished) for each in seen)
    for last in range(1, steps + 1):
        finished = []

        def crash(event, finished=finished, last=last):
            if isinstance(event, events.StepFinished):
                finished.append(event.run_id)
                if len(finished) == last:
                    doomed.cancel()  # noqa: B023

        doomed = asyncio.ensure_future(solving(name, on_event=crash))
        await asyncio.wait([doomed])
        assert doomed.cancelled()
        resumed = await solving(name, resume_run_id=finished[0])
        assert same_run(resumed) == same_run(whole)
        assert resumed.usage.calls == whole.usage.calls  # no reply was paid for twice


async def test_any_budget_gives_the_best_answer_so_far_and_a_larger_one_goes_on(name):
    whole = await solving(name)
    for calls in range(1, whole.usage.calls):
        if name == "agentic":  # it has no answer until its last turn
            with pytest.raises(assay.BudgetExhausted):
                await solving(name, budget_calls=calls)
            continue
        cut = await solving(name, budget_calls=calls)
        assert (cut.stop_reason, cut.usage.calls) == ("budget", calls)
        (chosen, *_) = (each for each in cut.history if each.text == cut.answer)
        assert chosen.action not in ("frame", "critique", "tension", "expert", "insight")
        assert chosen.score == max(
            (e.score for e in cut.history if e.score is not None), default=None
        )
        resumed = await solving(name, resume_run_id=cut.run_id)
        assert (same_run(resumed), resumed.usage) == (same_run(whole), whole.usage)


async def test_a_failure_at_any_call_is_reported(name, caplog):
    for broken in range((await solving(name)).usage.calls):
        numbers = count()

        def script(request, numbers=numbers, broken=broken):
            return assay.Refused("declined") if next(numbers) == broken else play(request)

        caplog.clear()
        if name in ONE_ANSWER or (name == "dialectic" and broken == 0):
            with pytest.raises(assay.Refused):
                await solving(name, script)
            continue
        outcome = await solving(name, script)
        assert [each.error for each in outcome.history if each.error] == ["declined"]
        assert outcome.answer.startswith("Reply")
        assert "declined" in caplog.text


@pytest.mark.parametrize("error", [assay.Refused("no"), assay.ProviderError("no key")])
async def test_with_no_answer_at_all_it_raises(name, error):
    with pytest.raises(type(error)):
        await solving(name, lambda request: error)


async def test_a_provider_that_fails_later_leaves_the_answer_so_far(name):
    numbers = count()

    def script(request):
        return play(request) if next(numbers) < 2 else assay.ProviderError("no credit")

    outcome = await solving(name, script)
    assert outcome.stop_reason == ("answered" if name in ONE_ANSWER else "provider_error")


async def test_it_joins_a_workflow_and_keeps_its_labels_to_itself(name):
    model = ScriptedModel("mine")

    async def script():
        outcome = await solving(name)
        await agent("q", sees=[each.action for each in outcome.history])
        return outcome

    outcome = await (run := Workflow(script, model=model)).run()
    assert (outcome.run_id, outcome.usage.calls + 1) == (run.run_id, run.usage.calls)
    assert model.requests[0].prompt == "q"
    assert json.loads(json.dumps(outcome.to_dict()))["answer"] == outcome.answer


async def test_only_the_verifier_decides_the_status(name):
    assert (await solving(name, verifier=lambda answer: False)).status == "failed"
    assert (await solving(name, verifier=lambda answer: True)).status == "verified"


async def test_every_prompt_holds_the_question_whole_and_asks_for_its_language(name):
    question, prompts = "应该选哪一个方案？{question} {0}", []

    def script(request):
        prompts.append(request.messages[0].content)
        return play(request)

    await solving(name, script, question, criteria="thrift")
    assert all(question in prompt and "请用中文回答" in prompt for prompt in prompts)
    assert all("thrift" in prompt for prompt in prompts if "Answer: <" in prompt)


def test_the_command_lists_and_runs_every_strategy(cli, server):
    listed = json.loads(cli("strategies", "--json").stdout)
    assert [each["name"] for each in listed] == list(STRATEGIES)
    assert all(each["does"] and each["adds"] and each["costs"] for each in listed)
    assert re.search(r"vote .*\n  adds .*\n  costs .*\n  options +n=24", cli("strategies").stdout)

    server.script("Answer: 4")
    done = cli("solve", "2 + 2?", "--strategy", "vote")
    assert "answered, confidence 1.00 (by entropy, uncalibrated): 3 calls" in done.stderr


def test_the_printed_prompts_are_settings_that_replace_them(cli, server):
    printed = cli("strategies", "--prompts").stdout
    assert tomllib.loads(printed)["prompts"] == json.loads(
        cli("strategies", "--prompts", "--json").stdout
    )
    Path("assay.toml").write_text(printed.replace("from this point of view", "as"))
    done = cli("solve", "q", "--strategy", "reflection:angles=a lawyer")
    assert "warning" not in done.stderr
    assert server.requests[0]["messages"][0]["content"].startswith("q\n\nAnswer as: a lawyer.")


async def test_a_replaced_prompt_is_checked_and_its_other_braces_are_text(caplog):
    model = ScriptedModel("ok")
    mine = {"reflection.gather": r"{angle}: \boxed{x}"}
    await solve("q", strategy="reflection:angles=cost", models=model, prompts=mine)
    assert model.requests[0].prompt.startswith(r"cost: \boxed{x}")
    assert "reflection.gather leaves out {question}" in caplog.text
    with pytest.raises(assay.UsageError, match=r"Is it vote\.ending"):
        await solve("q", models=model, prompts={"vote.endng": ""})


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("vote:n=0", "greater than or equal to 1"),
        ("vote:stop=soon", "'closing', 'lead', 'beta' or 'fixed'"),
        ("tree:depth=1", "Its options are max_depth"),
        ("reflection:angles=", "at least 1 character"),
        ("dialectic:discriminator_model=nowhere:m", "unknown provider"),
        ("ensemble:policy=x", "choose_parent"),
    ],
)
async def test_a_wrong_option_is_refused_before_any_request(spec, message):
    with pytest.raises(assay.UsageError, match=message):
        await solve("q", strategy=spec, models=(model := ScriptedModel("a")))
    assert not model.requests


@pytest.mark.parametrize("bar", "|｜")
async def test_either_bar_parts_a_list(bar):
    outcome = await solve(
        "q", strategy=f"reflection:angles=运维{bar}财务", models=ScriptedModel("a")
    )
    assert [each.label for each in outcome.history if each.action == "gather"] == ["运维", "财务"]
