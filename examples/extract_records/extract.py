"""Extract a record from each UTF-8 file in documents/, into records.jsonl.

python extract.py [RUN]

Stop it at any moment. Given the run's id, it goes on, and asks only for what is missing.
"""

import json
import sys
from pathlib import Path

from pydantic import BaseModel, Field

from assay import AssayError, RequestError, Workflow, agent, args, pipeline


class Order(BaseModel):
    number: int = Field(description="The order number")  # the model reads these
    item: str = Field(description="The name of the product, without the quantity")
    quantity: int = Field(description="How many were ordered")
    city: str


async def extract(path):
    """One document's failure goes in its record, and the others carry on."""
    try:
        if not (text := path.read_text(encoding="utf-8-sig").strip()):
            return {"file": path.name, "error": "It is empty."}
        order = await agent(f"Extract the order from this message.\n\n{text}", schema=Order)
        return {"file": path.name, "order": order.model_dump()}
    except UnicodeError:
        return {"file": path.name, "error": "It is not UTF-8 text."}
    except (OSError, RequestError) as error:
        return {"file": path.name, "error": str(error)}


async def extract_all():
    return await pipeline(args(), extract)


if not (documents := sorted(Path("documents").glob("[!.]*"))):
    sys.exit("There is nothing in documents/. Run make_documents.py, or add your own.")
run = Workflow(
    extract_all,
    args=documents,
    budget_total=3 * len(documents),  # in calls: a reply that misses the schema is asked again
    resume_run_id=sys.argv[1] if sys.argv[1:] else None,
)
print(f"Run {run.run_id}", flush=True)
try:
    records = run.run_sync()
except KeyboardInterrupt:
    sys.exit(f"Interrupted. To go on: python extract.py {run.run_id}")
except AssayError as error:
    sys.exit(str(error))

lines = (json.dumps(each, ensure_ascii=False) + "\n" for each in records)
Path("records.jsonl").write_text("".join(lines), encoding="utf-8")
failures = [f"{each['file']}: {each['error']}" for each in records if "error" in each]
print(f"{len(records) - len(failures)} of {len(records)} records, in {run.usage.calls} calls")
sys.exit("\n".join(failures) or 0)
