import asyncio
import re
import shutil
import signal
import subprocess
from contextlib import AsyncExitStack, ExitStack

import launch
import openai
import pytest
from playwright.sync_api import expect, sync_playwright
from served import Served

from assay.kernel.cancelling import cancel_all
from assay.runtime.launch import Launch
from assay.server import http
from assay.server.service import SolveService
from assay.solving.options import SolveOptions

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
expect.set_options(timeout=20_000)


@pytest.fixture
def serve(server):
    server.respond = lambda body: "Answer: 42"
    with ExitStack() as stack:

        def start(*flags, fork=True):
            command = "-m", "assay", "serve", "--port", "0", *flags
            process = launch.python(*command, fork=fork, stderr=subprocess.PIPE)
            stack.enter_context(process)
            stack.callback(process.send_signal, signal.SIGINT)
            return Served(int(re.search(r":(\d+)/v1", process.stderr.readline())[1]))

        yield start


@pytest.fixture
async def client_of():
    """Starts a server in this process, so that its model can be an object, and gives a client."""
    async with AsyncExitStack() as stack:

        async def start(model, budget_tokens=None, **options):
            how = Launch.of({"budget_tokens": budget_tokens})
            service = SolveService(SolveOptions.of(models=model, **options), {}, how)
            ready = asyncio.get_running_loop().create_future()
            serving = asyncio.create_task(
                http.serve(service, "127.0.0.1", 0, 4, 4, ready.set_result)
            )
            stack.push_async_callback(cancel_all, serving)
            client = openai.AsyncOpenAI(base_url=f"{await ready}/v1", api_key="none", timeout=30)
            return await stack.enter_async_context(client)

        yield start


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("chromium is not on the PATH")
    quiet = "--disable-gpu", "--disable-quic", "--disable-background-networking"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=quiet)


@pytest.fixture
def view(browser, serve):
    """Opens a page. It must raise no error, and load nothing from elsewhere."""
    faults = []

    def start(*flags, **context):
        home = f"http://127.0.0.1:{serve(*flags).port}"
        page = browser.new_context(base_url=home, **context).new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda each: each.url.startswith(home) or faults.append(each.url))
        return page

    yield start
    for each in browser.contexts:
        each.close()
    assert faults == []
