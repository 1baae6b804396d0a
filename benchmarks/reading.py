"""How often the default grader misgrades replies whose right grade is known.

    python benchmarks/reading.py tests/answers/short/*.jsonl [--judge MODEL] [--show]

Each line of a file has a `question`, a `gold` answer, a `reply`, and whether that is `expected` to
be right or wrong. It may have a `type` and `choices`. The replies go through `assay.compare`, so an
earlier release can be measured too.
"""

import argparse
import asyncio
import json
import logging
import os
import tempfile
from collections import Counter
from pathlib import Path

import assay
from assay.testing import ScriptedModel


async def grade(row, judge, turns):
    """One of right, wrong, undecided, or refused if the gold answer is."""
    asked = {name: row[name] for name in ("question", "type", "choices") if row.get(name)}
    model = ScriptedModel(row["reply"])
    try:
        async with turns:
            data = [asked | {"answer": row["gold"]}]
            found = await assay.compare(data, ["single"], models=model, judge=judge, seed=0)
    except assay.UsageError:
        return "refused"
    answer = found.questions[0].answers[0]
    return "right" if answer.score else "undecided" if vars(answer).get("undecided") else "wrong"


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--judge", help="a model that decides the undecided")
    parser.add_argument("--show", action="store_true", help="print the replies that were missed")
    given = parser.parse_args()
    logging.disable(logging.WARNING)
    for path in given.files:
        counts = {"right": Counter(), "wrong": Counter()}
        rows, turns = list(map(json.loads, path.read_text().splitlines())), asyncio.Semaphore(16)
        grades = await asyncio.gather(*(grade(row, given.judge, turns) for row in rows))
        for row, found in zip(rows, grades, strict=True):
            counts[row["expected"]][found] += 1
            if given.show and found != row["expected"]:
                print(f"  {found}: {json.dumps(row, ensure_ascii=False)}")
        for expected, found in counts.items():
            listed = ", ".join(f"{count} {name}" for name, count in found.most_common())
            print(f"{path.name}: of {found.total()} {expected} replies, {listed}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ["ASSAY_STORE"] = f"{folder}/store.db"
        asyncio.run(main())
