"""What the viewer's tests share."""

import asyncio
import os
from concurrent.futures import ThreadPoolExecutor

from assay.store.database import open_database
from assay.store.runs import list_runs

HURRY = "const wait = setTimeout; window.setTimeout = (then, ms) => wait(then, ms / 5)"
NARROW = {"viewport": {"width": 390, "height": 700}}
HTML = (
    "</pre></title><script>document.title='hit'</script><img src=x onerror=document.title='hit'>"
    '"><a id=planted href=javascript:1>&amp; {{ 7*7 }}</a>'
)


def finish(coroutine):
    """Playwright has this thread's event loop."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(asyncio.run, coroutine).result()


def latest_run():
    with open_database(os.environ["ASSAY_STORE"]) as database:
        return list_runs(database, 1)[0]


def edit_store(statement):
    with open_database(os.environ["ASSAY_STORE"]) as db, db.transaction(write=True) as connection:
        connection.execute(statement)


def ask(page, strategy):
    body = {"question": "What is 6 x 7?", "strategy": strategy, "type": "math"}
    return page.request.post("/ask", data=body).json()["run_id"]


def assert_fits(page):
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
