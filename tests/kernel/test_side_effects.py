"""A resume never silently repeats a side effect."""

import signal
from pathlib import Path
from subprocess import PIPE

import launch
import pytest

import assay
from assay import ToolCall, Workflow, agent, parallel, tool
from assay.testing import ScriptedModel

# Kills itself, the first time, between a payment and the record of it.
PROGRAM = """
import os, signal, sys
from pathlib import Path
from assay import ToolCall, Workflow, agent, tool
from assay.testing import ScriptedModel

effect, in_doubt = sys.argv[1:]
first = not Path("id").exists()

@tool(effect=None if effect == "unmarked" else effect)
def pay(who: str) -> str:
    with open("paid", "a") as file:
        file.write(who + " ")
    if first and who == "bob":
        os.kill(os.getpid(), signal.SIGKILL)
    return "sent"

def reply(request):
    if len(request.messages) == 1:
        return [ToolCall("pay", {"who": who}) for who in ("ann", "bob", "cy")]
    return "|".join(each.content for each in request.messages if each.role == "tool")

run = Workflow(
    lambda: agent("q", tools=[pay]), model=ScriptedModel(reply), in_doubt=in_doubt,
    resume_run_id=None if first else Path("id").read_text(),
)
Path("id").write_text(run.run_id)
print(run.run_sync())
"""


def execute(effect, in_doubt="stop", fork=True):
    process = launch.python("-c", PROGRAM, effect, in_doubt, fork=fork, stdout=PIPE, stderr=PIPE)
    return launch.ended(process)


def paid():
    return Path("paid").read_text().split()


def test_after_a_kill_an_unmarked_call_waits_for_a_decision():
    assert execute("unmarked", fork=False).returncode == -signal.SIGKILL
    assert 'ToolInDoubt: pay({"who": "bob"}) was interrupted' in execute("unmarked").stderr
    assert paid() == ["ann", "bob"]
    assert "sent|Error: This call was interrupted" in execute("unmarked", "skip").stdout
    assert execute("unmarked").returncode == 0  # the decision is on record
    assert paid() == ["ann", "bob", "cy"]


@pytest.mark.parametrize(("effect", "in_doubt"), [("idempotent", "stop"), ("unsafe", "rerun")])
def test_only_the_interrupted_call_runs_again_when_that_is_allowed(effect, in_doubt):
    execute(effect)
    assert execute(effect, in_doubt).stdout == "sent|sent|sent\n"
    assert paid() == ["ann", "bob", "bob", "cy"]


def payer():
    payments = []

    def pay(who: str) -> str:
        payments.append(who)
        return f"receipt {len(payments)}"

    def reply(request):
        return ToolCall("pay", {"who": "ann"}) if len(request.messages) == 1 else request.prompt

    return pay, payments, ScriptedModel(reply)


async def test_an_edited_prompt_does_not_pay_twice():
    pay, payments, model = payer()
    await (first := Workflow(lambda: agent("Pay Ann.", tools=[pay]), model=model)).run()

    def edited(**options):
        return Workflow(
            lambda: agent("Please pay Ann.", tools=[pay]),
            model=model,
            resume_run_id=first.run_id,
            **options,
        ).run()

    with pytest.raises(assay.ToolInDoubt, match="before the script changed") as caught:
        await edited()
    assert caught.value.call.arguments == {"who": "ann"}
    assert await edited(in_doubt=lambda call: "skip") == "receipt 1"
    assert payments == ["ann"]


async def test_twin_calls_in_other_branches_are_not_taken_for_repeats():
    pay, payments, model = payer()

    def script():
        return parallel([lambda: agent("Pay Ann.", tools=[pay])] * 3)

    first = Workflow(script, model=model, budget_total=2, concurrency=1)
    with pytest.raises(assay.BudgetExhausted):
        await first.run()
    receipts = await Workflow(script, model=model, resume_run_id=first.run_id).run()
    assert sorted(receipts) == ["receipt 1", "receipt 2", "receipt 3"]
    assert len(payments) == 3


def test_an_effect_must_be_a_known_one():
    with pytest.raises(assay.UsageError, match="read, idempotent, unsafe"):
        tool(effect="write")
