"""Random workflows, crashed after every commit and resumed under different latency.

A crash is a copy of the store taken at that moment, which is all that `kill -9` leaves behind.
Every reply is unique, and later prompts quote earlier replies, so a reply that reaches the wrong
branch shows up as a changed result.
"""

import asyncio
import itertools
import json
import random
import sqlite3
from contextlib import closing
from contextvars import ContextVar

import pytest

from assay import Workflow, agent, log, parallel, pipeline, workflow
from assay.testing import ScriptedModel

SEEDS = range(25)
KINDS = ("sequence", "parallel", "pipeline", "gather", "child", "ask")


def random_tree(rng, depth=3, in_child=False):
    kind = rng.choice(KINDS[:-1] if depth == 3 else KINDS) if depth else "ask"
    if kind == "ask":
        return ("ask", rng.choice("xxy"), rng.choice([None, "a"]), rng.random() < 0.5)
    if kind == "child" and in_child:
        kind = "sequence"
    count = rng.randint(2, 3) if depth > 1 else 2
    return (kind, [random_tree(rng, depth - 1, in_child or kind == "child") for _ in range(count)])


class Execution:
    """One execution of a tree. `replies` maps each place in the tree to the reply it was given."""

    def __init__(self, tree, seed, known=None):
        self.tree, self.rng = tree, random.Random(seed)
        self.known = known
        self.replies, self.asked = {}, {}
        self.serial = itertools.count()
        self.model = ScriptedModel(self.reply)

    async def jitter(self):
        for _ in range(self.rng.choice([0, 1, 20])):
            await asyncio.sleep(0)
        if self.rng.random() < 0.3:
            await asyncio.sleep(self.rng.random() / 300)

    async def reply(self, request):
        place = PLACE.get()
        assert place not in self.asked
        self.asked[place] = request.prompt
        await self.jitter()
        self.replies[place] = self.known[place] if self.known else f"reply {next(self.serial)}"
        return self.replies[place]

    async def walk(self, node, place, previous):
        kind, *rest = node
        if kind == "ask":
            prompt, label, chained = rest
            await self.jitter()
            PLACE.set(place)
            if chained:
                return await agent(f"{prompt} {previous}", label=label, sees=["a"])
            return await agent(prompt, label=label)
        parts = list(enumerate(rest[0]))

        def branch(index, part):
            return lambda: self.walk(part, (*place, index), previous)

        async def in_order(value=previous):
            results = []
            for index, part in parts:
                value = await self.walk(part, (*place, index), value)
                results.append(value)
                log("step done")
            return results

        def stage(number, part):
            return lambda value, item, index: self.walk(part, (*place, index, number), value)

        if kind == "parallel":
            return await parallel(branch(*each) for each in parts)
        if kind == "gather":
            return await asyncio.gather(*(branch(*each)() for each in parts))
        if kind == "pipeline":
            return await pipeline([previous] * 2, *(stage(*each) for each in parts[:2]))
        return await (workflow(in_order) if kind == "child" else in_order())

    def workflow(self, **options):
        concurrency = self.rng.choice([1, 3, 16])
        return Workflow(self.script, model=self.model, concurrency=concurrency, **options)

    async def script(self):
        return await self.walk(self.tree, (), "start")


PLACE = ContextVar("place")


def finished_replies(database):
    rows = database.execute("select output from assay_steps where kind='model' and status='done'")
    return frozenset(json.loads(output)["text"] for (output,) in rows)


@pytest.mark.parametrize("seed", SEEDS)
async def test_a_crash_after_any_step_repeats_no_finished_request(seed, store, monkeypatch, caplog):
    caplog.set_level("ERROR", "assay")
    tree = random_tree(random.Random(seed))
    first = Execution(tree, seed)
    crashes = {}

    def photograph():
        with closing(sqlite3.connect(store)) as live, closing(sqlite3.connect(":memory:")) as copy:
            live.backup(copy)
            finished = finished_replies(copy)
            if finished not in crashes:
                crashes[finished] = store.with_name(f"crash{len(crashes)}.db")
                copy.execute("vacuum into ?", [str(crashes[finished])])

    # Replies are released one at a time, each after the one before it is in the store.
    turn, released = asyncio.Lock(), set()

    async def one_at_a_time(request):
        reply = await first.reply(request)
        async with turn:
            photograph()
            while frozenset(released) not in crashes:
                await asyncio.sleep(0.001)
                photograph()
            released.add(reply)
            return reply

    first.model = ScriptedModel(one_at_a_time)
    run = first.workflow()
    expected = await run.run()
    photograph()
    assert sorted(map(len, crashes)) == list(range(len(first.replies) + 1))

    for number, (finished, copy) in enumerate(crashes.items()):
        monkeypatch.setenv("ASSAY_STORE", str(copy))
        again = Execution(tree, f"{seed} {number}", known=first.replies)
        assert await again.workflow(resume_run_id=run.run_id).run() == expected
        assert again.asked == {
            place: prompt
            for place, prompt in first.asked.items()
            if first.replies[place] not in finished
        }


@pytest.mark.parametrize("seed", SEEDS)
async def test_repeated_interruptions_buy_each_reply_once(seed, caplog):
    caplog.set_level("ERROR", "assay")
    rng = random.Random(seed)
    tree = random_tree(rng)
    whole = Execution(tree, seed)
    expected = await whole.workflow().run()

    run_id = None
    for _ in range(len(whole.replies) + 1):
        part = Execution(tree, rng.random(), known=whole.replies)
        stop_after = rng.randint(1, 4)
        run = part.workflow(resume_run_id=run_id)
        run_id = run.run_id
        task = asyncio.create_task(run.run())
        while not task.done() and len(part.replies) < stop_after:
            await asyncio.sleep(0)
        for _ in range(2):  # the last reply reaches the kernel, but is not committed yet
            await asyncio.sleep(0)
        task.cancel()
        await asyncio.wait([task])
        if not task.cancelled():
            break
    assert task.result() == expected
    assert run.usage.calls == len(whole.replies)
