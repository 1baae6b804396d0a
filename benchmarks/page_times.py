"""How long the viewer takes to make its pages, for a batch of 100,000 rows against one of 10,000.

    python benchmarks/page_times.py FOLDER [ROWS ...]

Each batch is run once, on a scripted model, into a store of its own in FOLDER, and is kept there.
A tenth of its rows fail their check, and 100 are audited.
"""

import os
import re
import statistics
import sys
import time
from pathlib import Path

from review_loop import fetch, viewer

from assay import Price, solve_many_sync
from assay.testing import ScriptedModel

TRIES, AUDITED = 9, 100


def run_batch(rows):
    model = ScriptedModel(
        lambda it: f"Answer: {re.findall('[0-9]+', it.prompt)[0]}", price=Price(1, 1)
    )
    asked = [
        {"question": f"Ticket {it}: my card has not come, and it has been a week."}
        for it in range(rows)
    ]
    how = {"models": model, "strategy": "single", "verifier": lambda reply: "0" not in reply[-1]}
    return solve_many_sync(asked, keep=None, **how).run_id


def audit(run_url):
    address = f"{run_url}/review/audit?goal={AUDITED}"
    while found := re.search(r'data-row="(\d+)" data-digest="(\w+)"', fetch(address)):
        verdict = {"action": "accept", "digest": found[2], "queue": "audit"}
        fetch(f"{run_url}/rows/{found[1]}/verdict", verdict)


def milliseconds(url):
    def once():
        started = time.perf_counter()
        fetch(url)
        return 1000 * (time.perf_counter() - started)

    return statistics.median(once() for _ in range(TRIES))


def measured(folder, rows):
    os.environ["ASSAY_STORE"] = str(folder / f"{rows}.db")
    if not (noted := folder / f"{rows}.run").exists():
        noted.write_text(run_batch(rows))
    with viewer() as home:
        audit(run := f"{home}/runs/{noted.read_text()}")
        pages = {
            "the list of runs": f"{home}/",
            "the batch": run,
            "its failed rows": f"{run}?status=failed",
            "its last page": f"{run}?page={rows // 50}",
            "sorted by answer": f"{run}?sort=-answer",
            "a search": f"{run}?q=ticket+4242",
            "one row": f"{run}/rows/{rows}",
            "the desk, failed rows": f"{run}/review/unsure",
            "the desk, audit": f"{run}/review/audit",
        }
        return {name: milliseconds(url) for name, url in pages.items()}


if __name__ == "__main__":
    (folder := Path(sys.argv[1]).absolute()).mkdir(exist_ok=True)
    times = [measured(folder, int(each)) for each in sys.argv[2:] or (10_000, 100_000)]
    for name, first in times[0].items():
        figures = ", ".join(f"{each[name]:.0f} ms" for each in times)
        print(f"{name}: {figures}; ratio {times[-1][name] / first:.1f}")
