"""`assay batch --temporal`: its pace on one worker and on three, and what failures cost it.

pg_virtualenv -t python benchmarks/workers.py [QUESTIONS]

It needs `temporal` on the PATH. The endpoint takes 200 ms, and counts the requests for each prompt.
"""

import asyncio
import json
import os
import signal
import socket
import sys
import tempfile
import time
from collections import Counter
from contextlib import AsyncExitStack, suppress
from pathlib import Path

import sqlalchemy as sa
from aiohttp import web

from assay.store.tables import runs, steps

STORE = "postgresql+psycopg://"
TIMEOUT = 30
PIPE = asyncio.subprocess.PIPE
asked, times = Counter(), []


async def endpoint(request):
    prompt = (await request.json())["messages"][-1]["content"]
    asked[prompt] += 1
    times.append(time.monotonic())
    await asyncio.sleep(0.2)
    message = {"role": "assistant", "content": f"Answer: {prompt.split()[1]}"}
    usage = {"prompt_tokens": 12, "completion_tokens": 3}
    return web.json_response(
        {"choices": [{"finish_reason": "stop", "message": message}], "usage": usage}
    )


async def start(stack, *command, **keywords):
    process = await asyncio.create_subprocess_exec(*command, **keywords)

    async def end():
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()

    stack.push_async_callback(end)
    return process


async def trial(count, workers, concurrency, *flags, failures=False):
    asked.clear()
    times.clear()
    rows = (json.dumps({"question": f"Say {n} please."}) for n in range(count))
    Path("q.jsonl").write_text("\n".join(rows))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    assay = sys.executable, "-m", "assay"
    temporal = ("--temporal", f"127.0.0.1:{port}") if workers else ()
    env = {**os.environ, "ASSAY_CONCURRENCY": str(concurrency)}
    async with AsyncExitStack() as stack:
        quiet = "--headless", "--ip", "127.0.0.1", "--port", port, "--log-level", "never"
        server = await start(stack, "temporal", "server", "start-dev", *quiet, stdout=PIPE)
        while port not in (await server.stdout.readline()).decode():
            pass
        crew = [
            await start(stack, *assay, "worker", *temporal, stderr=PIPE, env=env)
            for _ in range(workers)
        ]
        for each in crew:
            await each.stderr.readline()
        batch = "batch", "q.jsonl", "--out", "a.jsonl", "--fresh", "--json", *flags, *temporal
        job = await start(stack, *assay, *batch, stdout=PIPE, stderr=PIPE, env=env)
        if failures:
            while len(asked) < count / 10:
                await asyncio.sleep(0.05)
            crew[0].kill()
            crew[1].send_signal(signal.SIGSTOP)
            await asyncio.sleep(TIMEOUT + 10)
            assert job.returncode is None, "it should still be running when that worker wakes"
            crew[1].send_signal(signal.SIGCONT)
        out, err = await job.communicate()
    assert job.returncode == 0, err.decode()
    report = json.loads(out)
    written = [json.loads(line) for line in Path("a.jsonl").read_text().splitlines()]
    right = sum(each["short_answer"] == str(n) for n, each in enumerate(written))
    with sa.create_engine(STORE).connect() as connection:
        query = sa.select(steps.c.run_id).join(runs).where(runs.c.job == report["run_id"])
        results = Counter(connection.scalars(query.where(steps.c.kind == "trial")))
    print(
        f"{workers} workers of {concurrency}, {' '.join(flags)}{', with failures' * failures}: "
        f"{count / (times[-1] - times[0] + 0.2):.1f} questions a second; {right} of {len(written)} "
        f"rows right; questions by stored results {dict(Counter(results.values()))}; "
        f"{asked.total()} requests, {report['usage']['calls']} answered on record and "
        f"{report['usage']['lost_calls']} lost",
        flush=True,
    )


async def main(count=2000):
    app = web.Application()
    app.router.add_post("/v1/chat/completions", endpoint)
    await (runner := web.AppRunner(app)).setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    os.environ |= {
        "OPENAI_BASE_URL": f"http://127.0.0.1:{runner.addresses[0][1]}/v1",
        "DEFAULT_MODEL_CONFIG": "openai:m",
        "ASSAY_STORE": STORE,
        "ASSAY_WORKER_TIMEOUT": str(TIMEOUT),
    }
    single = "--strategy", "single"
    await trial(count, 3, 16, *single, "--budget-calls", str(2 * count), failures=True)
    for concurrency, share in ((2, 5), (16, 2)):
        for workers in (0, 1, 3):
            await trial(count // share, workers, concurrency, *single)
    await runner.cleanup()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        asyncio.run(main(*map(int, sys.argv[1:])))
