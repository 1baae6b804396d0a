"""Extract a record from each file in documents/, into records.jsonl.

python extract.py [RUN]

Stop it at any moment. Given the run's id, it goes on, and asks only for what is missing.
"""

import json
import sys
from pathlib import Path

from pydantic import BaseModel

from assay import Workflow, agent, args, pipeline


class Order(BaseModel):
    number: int
    item: str
    quantity: int
    city: str


async def extract(path):
    text = path.read_text(encoding="utf-8-sig")
    return await agent(f"Extract the order from this message.\n\n{text}", schema=Order)


async def extract_all():
    return await pipeline(args(), extract)


documents = sorted(Path("documents").glob("*.txt"))
run = Workflow(
    extract_all,
    args=documents,
    budget_total=3 * len(documents),  # in calls: a reply that misses the schema is asked again
    resume_run_id=sys.argv[1] if sys.argv[1:] else None,
)
print(f"Run {run.run_id}", flush=True)
orders = run.run_sync()

with open("records.jsonl", "w", encoding="utf-8") as out:
    for path, order in zip(documents, orders, strict=True):  # None, if the model failed on it
        print(json.dumps({"file": path.name, "order": order and order.model_dump()}), file=out)
print(f"{sum(map(bool, orders))} of {len(documents)} records, in {run.usage.calls} calls")
