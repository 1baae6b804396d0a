"""`assay serve` under many clients, against the same clients calling its endpoint directly.

python benchmarks/server_load.py [CLIENTS] [SECONDS] [ENDPOINT_SECONDS]

Each client asks again as soon as it has a reply. Memory is read from /proc, so it needs Linux.
"""

import asyncio
import os
import re
import signal
import sys
import tempfile
import time
from pathlib import Path
from statistics import quantiles

import aiohttp
from aiohttp import web

ASK = {"model": "single", "messages": [{"role": "user", "content": "What is 6 x 7?"}]}
REPLY = {
    "choices": [{"finish_reason": "stop", "message": {"role": "assistant", "content": "42"}}],
    "usage": {"prompt_tokens": 12, "completion_tokens": 1},
}


async def load(url, clients, seconds):
    """The requests, errors and latency, as text."""
    waits, errors, end = [], 0, time.monotonic() + seconds

    async def client(session):
        nonlocal errors
        while (start := time.monotonic()) < end:
            async with session.post(f"{url}/chat/completions", json=ASK) as response:
                errors += "choices" not in await response.json()
            waits.append(1000 * (time.monotonic() - start))

    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        await asyncio.gather(*(client(session) for _ in range(clients)))
    cuts = quantiles(waits, n=100)
    took = f"median {cuts[49]:.0f} ms, 99th percentile {cuts[98]:.0f} ms"
    return f"{len(waits):,} requests, {errors} errors, {took}"


async def main(clients=200, seconds=60, delay=0.2):
    async def endpoint(request):
        await asyncio.sleep(delay)
        return web.json_response(REPLY)

    app = web.Application()
    app.router.add_post("/v1/chat/completions", endpoint)
    await (runner := web.AppRunner(app)).setup()
    await web.TCPSite(runner, "127.0.0.1", 0, backlog=2048).start()
    direct, clients = f"http://127.0.0.1:{runner.addresses[0][1]}/v1", int(clients)
    with tempfile.TemporaryDirectory() as folder:
        server = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "assay", "serve", "--port", "0", "--model", "openai:m"),
            stderr=asyncio.subprocess.PIPE,
            cwd=folder,
            env={**os.environ, "OPENAI_BASE_URL": direct, "ASSAY_STORE": "store.db"},
        )
        try:
            served = re.search(r"http\S+/v1", (await server.stderr.readline()).decode())[0]
            for count, length in ((1, seconds / 3), (clients, seconds)):
                print(f"{count} direct: {await load(direct, count, seconds / 6)}")
                loading, sizes = asyncio.create_task(load(served, count, length)), []
                while not (await asyncio.wait([loading], timeout=length / 6))[0]:
                    status = Path(f"/proc/{server.pid}/status").read_text()
                    sizes.append(int(re.search(r"VmRSS:\s+(\d+)", status)[1]) // 1024)
                print(f"{count} served: {loading.result()}, megabytes {sizes}")
        finally:
            server.send_signal(signal.SIGINT)
            await server.wait()
    await runner.cleanup()


if __name__ == "__main__":
    asyncio.run(main(*map(float, sys.argv[1:])))
