import asyncio
import contextlib
import contextvars
import itertools
import threading

import pytest

import assay
from assay import Workflow, agent, args, parallel, pipeline, workflow
from assay.store.runs import Lease
from assay.testing import ScriptedModel


def run(script, model=None, **options):
    return Workflow(script, model=model or ScriptedModel(lambda r: r.prompt), **options).run()


async def test_parallel_keeps_order_and_gives_none_for_a_failed_request(caplog):
    async def reply(request):
        await asyncio.sleep({"slow": 0.05}.get(request.prompt, 0))
        return assay.RequestError("boom") if request.prompt == "bad" else request.prompt

    def script():
        return parallel(lambda p=p: agent(p) for p in ("slow", "bad", "quick"))

    assert await run(script, ScriptedModel(reply)) == ["slow", None, "quick"]
    assert "boom" in caplog.text


@pytest.mark.parametrize("error", [KeyError("bug"), assay.ProviderError("bad key")])
async def test_other_errors_propagate_and_stop_the_siblings(error):
    async def reply(request):
        await asyncio.sleep(0.02 if request.prompt == "bad" else 60)
        return error

    with pytest.raises(type(error)):
        await run(lambda: pipeline(["slow", "bad"], agent), ScriptedModel(reply))
    assert asyncio.all_tasks() == {asyncio.current_task()}


async def test_pipeline_has_no_barrier():
    second_done = asyncio.Event()

    async def first(item):
        if item == 0:
            await second_done.wait()
        return item

    assert await run(lambda: pipeline([0, 1], first, lambda v: second_done.set() or v)) == [0, 1]


async def test_stages_take_one_argument_or_three():
    stages = (
        int,
        lambda previous, step=10, scale=2: (previous + step) * scale,
        lambda previous, item, index: f"{previous} {item} {index}",
        lambda previous, item=None, index=None: f"{previous}/{index}",
    )
    assert await run(lambda: pipeline(iter("12"), *stages)) == ["22 1 0/0", "24 2 1/1"]


@pytest.mark.parametrize("source", ["argument", "environment"])
async def test_concurrency_is_limited_across_nested_forks(source, monkeypatch):
    active, peak = 0, 0

    async def reply(request):
        nonlocal active, peak
        active += 1
        peak = max(peak, active)
        await asyncio.sleep(0.02)
        active -= 1
        return "ok"

    monkeypatch.setenv("ASSAY_CONCURRENCY", "3" if source == "environment" else "9")
    await run(
        lambda: pipeline(range(4), lambda _: pipeline(list("abcd"), agent)),
        ScriptedModel(reply),
        concurrency=3 if source == "argument" else None,
    )
    assert peak == 3


async def test_an_endless_iterable_is_refused():
    with pytest.raises(assay.UsageError, match="more than 4,096 items"):
        await run(lambda: pipeline(itertools.count(), str))
    assert len(await run(lambda: pipeline(range(5000), str), max_items=5000)) == 5000


async def test_a_coroutine_in_place_of_a_function_is_explained():
    with pytest.raises(assay.UsageError, match="takes functions"):
        await run(lambda: parallel([agent("a")]))


async def test_a_child_has_its_own_args_and_shares_the_run():
    async def child():
        return await agent(args(), label="inner"), assay.run_id()

    async def parent():
        assay.register_workflow("child", child)
        reply, run_id = await workflow("child", args="inner args")
        assert (run_id, args(), assay.budget().spent()) == (assay.run_id(), "outer args", 1)
        return reply, await agent("q", sees=["inner"])

    reply, later = await run(parent, args="outer args")
    assert reply == "inner args"
    assert reply in later
    assert "child" in assay.list_workflows()


@pytest.mark.parametrize(
    ("script", "message"),
    [
        (lambda: workflow(lambda: parallel([lambda: workflow(lambda: None)])), "cannot start"),
        (lambda: workflow("unheard of"), "No workflow is registered"),
        (lambda: Workflow(lambda: agent("a")).run(), "await workflow"),
        (lambda: assay.solve_sync("q"), "await solve"),
    ],
)
async def test_wrong_nesting_is_explained(script, message):
    with pytest.raises(assay.UsageError, match=message):
        await run(script)


async def test_an_undeclared_phase_fails_at_once():
    async def script():
        assay.phase("Plan")
        await agent("a", phase=args())

    meta = {"name": "n", "phases": [{"title": "Plan"}, {"title": "Write"}]}
    await run(script, args="Write", meta=meta)
    model = ScriptedModel("ok")
    with pytest.raises(assay.UsageError, match="'Wrte' is not among"):
        await run(script, model, args="Wrte", meta=meta)
    assert model.requests == []


async def test_a_request_left_running_is_stopped_and_counted():
    model = ScriptedModel("ok", latency=60)

    async def script():
        task = asyncio.create_task(agent("forgotten"))
        while not model.requests:
            await asyncio.sleep(0.001)
        return [task]

    forgetful = Workflow(script, model=model)
    [task] = await forgetful.run()
    assert task.cancelled()
    assert forgetful.usage.lost_calls == 1


async def test_concurrent_runs_keep_apart():
    async def script():
        return await asyncio.gather(agent(args()), agent(args()))

    results = await asyncio.gather(*(run(script, args=str(n)) for n in range(50)))
    assert results == [[str(n)] * 2 for n in range(50)]
    assert not assay.in_workflow()


def test_a_worker_thread_can_log(cli):
    async def script():
        asyncio.get_running_loop().set_debug(True)  # which refuses calls from the wrong thread
        await asyncio.to_thread(assay.log, "from a thread")

    logging = Workflow(script)
    logging.run_sync()
    logging.run_sync()
    assert cli("runs", "show", logging.run_id).stdout.count("from a thread") == 1


@pytest.mark.parametrize("fails", [False, True])
def test_a_threads_last_line_is_stored_before_the_run_closes(cli, monkeypatch, fails):
    statuses, write = [], Lease.write

    def watched(lease, changes, **columns):
        statuses.append(columns.get("status"))
        write(lease, changes, **columns)

    monkeypatch.setattr(Lease, "write", watched)

    async def script():
        thread = threading.Thread(target=contextvars.copy_context().run, args=(assay.log, "last"))
        thread.start()
        thread.join()  # the loop gets no turn
        if fails:
            raise LookupError

    logging = Workflow(script)
    with pytest.raises(LookupError) if fails else contextlib.nullcontext():
        logging.run_sync()
    assert statuses[-1] == ("stopped" if fails else "finished")
    assert cli("runs", "show", logging.run_id).stdout.count("last") == 1
