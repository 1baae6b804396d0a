"""A name means something only in the registry: a user's function can be called anything."""

import sys
from pathlib import Path

import pytest
from oracle import lookup, numbering
from quiz import knowing, questions

from assay import Memory, UsageError, Workflow, agent, compare, solve, strategy, tune
from assay.strategies.registry import STRATEGIES
from assay.testing import ScriptedModel
from assay.tools import mcp_server


@pytest.mark.parametrize("name", [*STRATEGIES.built_in, "policy"])
async def test_a_function_gets_nothing_from_its_name(name):
    seen = []

    async def mine(task):
        seen.append((task.tools, task.recalled.namespace, task.recalled.tallies))
        return await agent(task.question)

    mine.__name__ = name
    found = await compare(questions(1), [mine], models=knowing("m"), tools=[lookup])
    assert [(each.name, each.score) for each in found.arms] == [(name, 1), ("one call", 1)]
    await solve("Item 1?", strategy=mine, models=knowing("m"))
    assert seen == [((lookup,), None, {}), ((), None, {})]


async def test_it_can_meet_its_namesake_and_keeps_off_its_record():
    async def single(task):
        return await agent(task.question)

    found = await compare(questions(1), ["single", single], models=knowing("m"))
    assert [each.name for each in found.arms] == ["single", "single (own)"]
    await solve("Item 1?", strategy=single, models=knowing("m"), verifier=bool, memory=True)
    await Memory().export_to("memory.jsonl")
    assert "strategy/wins/single (own)" in Path("memory.jsonl").read_text()


async def test_a_grader_function_called_judge_is_no_judge():
    def judge(answer, question):
        return True

    found = await compare(questions(1), ["single", "vote"], models=knowing("m"), grader=judge)
    assert "wins less losses" not in str(found)


async def test_a_large_strategy_finishes_or_is_refused_before_a_call():
    model = numbering(scores=[5] * 501)
    assert (await solve("q", strategy="best-of:n=501", models=model)).usage.calls == 1002
    model = ScriptedModel([])
    with pytest.raises(UsageError, match=r"1,002 agent\(\) calls.*max_agents"):
        await Workflow(lambda: solve("q", strategy="best-of:n=501", models=model)).run()


async def test_tune_names_a_strategy_with_options_by_its_text():
    model = ScriptedModel("Answer: 1")
    chosen = strategy("reflection", angles=["cost", "risk"])
    found = await tune(questions(14), models=model, strategies=chosen, max_error=0.5, samples=1)
    assert found.baselines[-1].name == "reflection:angles=cost|risk with scripted"


async def test_a_job_takes_an_mcp_server():
    pytest.importorskip("mcp")
    shop = mcp_server([sys.executable, str(Path(__file__).parent.parent / "mcp_shop.py")])
    model = knowing("m")
    await compare(questions(1), ["agentic"], models=model, tools=[shop], baselines=False)
    assert model.requests[0].tools
