import subprocess
import sys

import pytest

import assay
from assay import Workflow, agent, parallel, solve, solve_sync
from assay.testing import ScriptedModel


def test_without_a_check_it_is_one_call():
    model = ScriptedModel("6 x 7 is 42.\nAnswer: 42", price=assay.Price(1, 1))
    outcome = solve_sync("6 x 7?", models=model)
    assert (outcome.status, outcome.short_answer, outcome.confidence) == ("answered", "42", None)
    usage = outcome.usage
    assert usage.cost_usd == pytest.approx((usage.input_tokens + usage.output_tokens) / 1e6)
    assert model.requests[0].schema is None


async def test_the_sync_calls_work_where_a_loop_is_running():
    assert solve_sync("q", models=[ScriptedModel("a")]).answer == "a"
    assert Workflow(lambda: agent("q"), model=ScriptedModel("b")).run_sync() == "b"


async def test_single_checks_once():
    outcome = await solve("q", strategy="single", verifier=str.isdigit, models=ScriptedModel("a"))
    assert (outcome.status, outcome.usage.calls) == ("failed", 1)


async def test_inside_a_workflow_it_joins_the_run_and_reports_its_own_usage():
    async def child():
        await agent("first")
        return await parallel([lambda: solve("q"), lambda: solve("q", verifier=str.isdigit)])

    run = Workflow(lambda: assay.workflow(child), model=ScriptedModel("a"))
    outcomes = await run.run()
    assert [(each.usage.calls, each.run_id) for each in outcomes] == [
        (1, run.run_id),
        (5, run.run_id),
    ]
    assert await run.run() == outcomes
    assert run.usage.calls == 7


async def test_your_own_function_is_a_strategy_and_its_answer_is_checked():
    async def longest(task):
        return max(await parallel([lambda: agent(task.question)] * 2), key=len)

    outcome = await solve(
        "q", strategy=longest, verifier=str.isdigit, models=ScriptedModel(["a", "12"])
    )
    assert (outcome.status, outcome.answer, outcome.usage.calls) == ("verified", "12", 2)


async def test_a_seed_gives_the_same_requests_and_no_seed_sends_none():
    async def seeds(seed):
        model = ScriptedModel("a")
        await solve("q", verifier=str.isdigit, models=model, seed=seed)
        return [request.seed for request in model.requests]

    assert await seeds(1) == await seeds(1) != await seeds(2)
    assert set(await seeds(None)) == {None}


@pytest.mark.parametrize("options", [{"kind": "math"}, {"solution_format": "Use a ``` block."}])
async def test_a_callable_gets_the_whole_reply_when_the_fence_is_not_the_answer(options):
    reply = "```\n6 * 7\n```\nAnswer: 42"
    outcome = await solve(
        "q", verifier=lambda a: a == reply, models=ScriptedModel(reply), **options
    )
    assert outcome.status == "verified"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"strategy": "magic"}, "Choose from auto, single, repair"),
        ({"strategy": "repair:tries=2"}, "options are max_attempts"),
        ({"strategy": "repair:max_attempts=0"}, "greater than 0"),
        ({"strategy": "repair"}, "needs a check"),
        ({"kind": "poetry"}, "kind must be"),
        ({"models": []}, "models is empty"),
        ({"models": ["openai:test", "nowhere:m"]}, "providers are"),
        ({"models": ["openai:gpt-4o", "openai:test"], "budget_usd": 1}, "needs a price"),
        ({"budget_tokens": -1}, "0 or more"),
        ({"budget_usd": float("nan")}, "must be a number"),
    ],
)
async def test_a_bad_argument_costs_nothing(server, options, message):
    with pytest.raises(assay.UsageError, match=message):
        await solve("q", **options)
    assert server.requests == []


async def test_settings_are_read_when_a_run_starts(server, monkeypatch):
    run = Workflow(lambda: agent("q"))
    monkeypatch.setenv("GENERATOR_MODEL_CONFIG", "openai:generator")
    await run.run()
    assert server.requests[0]["model"] == "generator"


def test_importing_is_light_and_configures_nothing():
    code = (
        "import sys, logging, assay\n"
        "assert 'sqlalchemy' not in sys.modules\n"
        "from assay import *\n"
        "assert not {'torch', 'openai', 'alembic'} & set(sys.modules)\n"
        "assert not logging.getLogger().handlers + logging.getLogger('assay').handlers\n"
        "assert callable(workflow) and callable(solve) and assay.verifiers.regex"
    )
    assert subprocess.call([sys.executable, "-c", code]) == 0
