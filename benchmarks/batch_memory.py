"""The peak memory and the time of `assay batch` for a large table, against a tenth of it.

    python benchmarks/batch_memory.py [ROWS] [FORMAT ...]

Each row is answered by a function that calls no model, so only Assay's own memory is measured.
"""

import csv
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

STRATEGY = "async def echo(task):\n    return task.question\n"
WRITE_PARQUET = (
    "import pyarrow.csv as c, pyarrow.parquet as p; p.write_table(c.read_csv('t.csv'), 't.parquet')"
)


def write_table(folder, rows, suffix):
    tickets = (
        {"ref": f"{n:07}", "subject": f"Ticket {n}", "body": f"{n} " * 80} for n in range(rows)
    )
    with (folder / ("t.jsonl" if suffix == "jsonl" else "t.csv")).open("w", newline="") as file:
        if suffix == "jsonl":
            file.writelines(json.dumps(each) + "\n" for each in tickets)
        else:
            table = csv.DictWriter(file, ["ref", "subject", "body"])
            table.writeheader()
            table.writerows(tickets)
    if suffix == "parquet":  # in a process of its own, since a child's peak starts at its parent's
        subprocess.run([sys.executable, "-c", WRITE_PARQUET], cwd=folder, check=True)


def measure(rows, suffix):
    """Peak megabytes, and seconds of CPU time."""
    with tempfile.TemporaryDirectory() as name:
        write_table(folder := Path(name), rows, suffix)
        (folder / "echo.py").write_text(STRATEGY)
        command = [sys.executable, "-m", "assay", "batch", f"t.{suffix}", "--out", f"o.{suffix}"]
        command += ["--prompt", "{subject}\n{body}", "--keep", "all", "--strategy", "echo.py:echo"]
        settings = {"ASSAY_STORE": "store.db", "DEFAULT_MODEL_CONFIG": "openai:unused"}
        settings |= {"OPENAI_API_KEY": "unused"}
        child = subprocess.Popen(
            command, cwd=folder, env=os.environ | settings, stderr=subprocess.DEVNULL
        )
        _, status, used = os.wait4(child.pid, 0)
        assert status == 0, "the batch failed"
        return used.ru_maxrss / 1024, used.ru_utime + used.ru_stime


if __name__ == "__main__":
    rows = int(sys.argv[1]) if sys.argv[1:] else 100_000
    for suffix in sys.argv[2:] or ["csv", "jsonl", "parquet"]:
        small, large = measure(rows // 10, suffix), measure(rows, suffix)
        print(
            f"{suffix}: {small[0]:.0f} MB for {rows // 10:,} rows and {large[0]:.0f} MB for "
            f"{rows:,}, {large[0] / small[0]:.2f}x; CPU time {large[1] / small[1]:.1f}x",
            flush=True,
        )
