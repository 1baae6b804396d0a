import asyncio
import itertools

import pytest

from assay import (
    EmptyReply,
    InvalidOutput,
    ProviderError,
    RequestError,
    StoreError,
    UsageError,
    Workflow,
    agent,
    parallel,
    pipeline,
)
from assay.testing import ScriptedModel


class Rerun:
    """Runs one script after another as the same run. Every reply is unique."""

    def __init__(self):
        self.run_id, self.serial, self.faults = None, itertools.count(), {}

    def reply(self, request):
        return self.faults.get(request.prompt, f"{request.prompt}#{next(self.serial)}")

    async def crashing(self, script):
        async def then_fail():
            await script()
            raise KeyError("a bug")

        with pytest.raises(KeyError):
            await self(then_fail)

    async def __call__(self, script, name="scripted"):
        self.model = ScriptedModel(self.reply, name=name)
        run = Workflow(script, model=self.model, resume_run_id=self.run_id)
        self.run_id = run.run_id
        return await run.run()

    @property
    def asked(self):
        return sorted(request.prompt for request in self.model.requests)


@pytest.fixture
def rerun():
    return Rerun()


def fan(prompts):
    return parallel(lambda prompt=prompt: agent(prompt) for prompt in prompts)


async def chain(prompts):
    return [await agent(prompt) for prompt in prompts]


def gathered(prompts):
    return asyncio.gather(*map(agent, prompts))


async def two_fans(first, second):
    return await fan(first) + await fan(second)


EDITS = {
    "change a step": (lambda: chain("abc"), lambda: chain("aXc"), "X"),
    "insert a step": (lambda: chain("aab"), lambda: chain("Xaab"), "X"),
    "remove a step": (lambda: chain("abc"), lambda: chain("bc"), ""),
    "add a sample": (lambda: fan("aaa"), lambda: fan("aaaa"), "a"),
    "add an item in front": (lambda: fan("abc"), lambda: fan("Xabc"), "X"),
    "add an item before twins": (lambda: fan("aaa"), lambda: fan("Xaaa"), "X"),
    "remove the first item": (lambda: fan("abc"), lambda: fan("bc"), ""),
    "reorder items": (lambda: fan("abc"), lambda: fan("cab"), ""),
    "insert a fork": (lambda: fan("aab"), lambda: two_fans("XY", "aab"), "XY"),
    "make it parallel": (lambda: chain("aab"), lambda: fan("aab"), ""),
    "make it sequential": (lambda: fan("aab"), lambda: chain("aab"), ""),
    "gather one more": (lambda: gathered("ab"), lambda: gathered("Xab"), "X"),
}
# Only a finished run proves that these tasks are not running beside the old steps.
REWRITES = {
    "gather to parallel": (lambda: gathered("ab"), lambda: fan("ab"), ""),
    "parallel to gather": (lambda: fan("ab"), lambda: gathered("ab"), ""),
    "sequence to gather": (lambda: chain("ab"), lambda: gathered("ab"), ""),
}


@pytest.mark.parametrize(
    ("edit", "finished"),
    [*((name, True) for name in EDITS | REWRITES), *((name, False) for name in EDITS)],
)
async def test_an_edit_reruns_only_what_changed_once(rerun, edit, finished):
    before, after, new = (EDITS | REWRITES)[edit]
    await (rerun(before) if finished else rerun.crashing(before))
    edited = await rerun(after)
    assert rerun.asked == list(new)
    assert len(set(edited)) == len(edited)
    assert await rerun(after) == edited
    assert rerun.asked == []


async def test_steps_downstream_of_moved_items_are_kept(rerun):
    def script(items):
        return lambda: pipeline(items, agent, lambda note: agent(f"on {note}"))

    before = await rerun(script(["a", "b"]))
    assert (await rerun(script(["new", "a", "b"])))[1:] == before
    assert len(rerun.asked) == 2


async def test_a_changed_model_or_setting_reruns_once(rerun, caplog):
    await rerun(lambda: chain("ab"))
    await rerun(lambda: chain("ab"), name="other")
    assert rerun.asked == ["a", "b"]
    await rerun(lambda: chain("ab"), name="other")
    assert rerun.asked == []
    await rerun(lambda: agent("a", temperature=0.5))
    assert rerun.asked == ["a"]
    (warning,) = caplog.messages
    assert "are from scripted, so other is asked anew" in warning


async def test_a_label_or_timeout_is_no_change(rerun):
    await rerun(lambda: agent("a"))
    await rerun(lambda: agent("a", label="renamed", timeout=9))
    assert rerun.asked == []


@pytest.mark.parametrize("fault", [RequestError("down"), ""])
async def test_a_failure_with_nothing_built_on_it_is_tried_afresh(rerun, fault):
    rerun.faults = {"b": fault}
    assert (await rerun(lambda: fan("abc")))[1] is None
    rerun.faults = {}
    assert None not in await rerun(lambda: fan("abc"))
    assert rerun.asked == ["b"]


@pytest.mark.parametrize("fault", [RequestError("down"), ""])
async def test_a_failure_that_later_steps_saw_is_replayed(rerun, fault):
    async def script():
        notes = await fan("abc")
        return await fan([f"report on {notes}"])

    rerun.faults = {"b": fault}
    report = await rerun(script)
    rerun.faults = {}
    for _ in range(2):
        assert await rerun(script) == report
        assert rerun.asked == []


async def test_an_outage_is_not_made_permanent(rerun):
    async def script():
        return await agent(f"report on {await fan('ab')}")

    rerun.faults = dict.fromkeys(["a", "b", "report on [None, None]"], RequestError("down"))
    with pytest.raises(RequestError):
        await rerun(script)
    rerun.faults = {}
    assert "None" not in await rerun(script)


async def test_an_unusable_reply_that_ended_the_run_is_asked_again(rerun):
    rerun.faults = {"a": ""}
    with pytest.raises(EmptyReply):
        await rerun(lambda: agent("a"))
    rerun.faults = {}
    assert await rerun(lambda: agent("a"))


async def test_a_stop_during_a_re_ask_keeps_the_invalid_reply():
    model = ScriptedModel(["nope", ProviderError("no credit"), "still no", "7"])
    run = Workflow(lambda: agent("a number", schema=int, max_attempts=2), model=model)
    with pytest.raises(ProviderError):
        await run.run()
    with pytest.raises(InvalidOutput):
        await run.run()
    assert await run.run() == 7
    assert [len(request.messages) for request in model.requests] == [1, 3, 3, 3]


async def test_resuming_an_unknown_run_is_an_error():
    with pytest.raises(UsageError, match="no run 'nope'"):
        await Workflow(lambda: agent("a"), resume_run_id="nope").run()


async def test_a_second_resume_takes_the_run_over():
    sent, release = asyncio.Event(), asyncio.Event()

    async def slow(request):
        sent.set()
        await release.wait()
        return "late"

    slow_model = ScriptedModel(slow)
    old = Workflow(lambda: chain("ab"), model=slow_model)
    running = asyncio.create_task(old.run())
    await sent.wait()
    new = Workflow(lambda: chain("ab"), model=ScriptedModel("new"), resume_run_id=old.run_id)
    assert await new.run() == ["new", "new"]
    release.set()
    with pytest.raises(StoreError, match="resumed or deleted elsewhere"):
        await running
    assert len(slow_model.requests) == 1
    assert await new.run() == ["new", "new"]
    assert (new.usage.calls, new.usage.lost_calls) == (2, 1)
