"""Replay a judge's recorded verdicts through `compare`, and print the statistics that it reports.

python benchmarks/recorded_judges.py RESULT.json...

A file is from LLMBar (Processed/MT-Bench/evaluators/*/Vanilla_NoRules): pairs of answers, labelled
by people for LMSYS, each with one judge's verdict in both orders. It has no 0 to 10 scores.
"""

import json
import os
import re
import sys
import tempfile
from pathlib import Path

from assay import Arm, compare_sync
from assay.testing import ScriptedModel
from assay.verifiers import Judge


def replay(records):
    def record_of(text):
        return records[int(re.search(r"Pair (\d+)", text)[1])]

    def side(number):
        async def answer(task):
            return f"Side {number}\n{record_of(task.question)[f'output_{number}']}"

        return Arm(answer, name=f"output {number}")

    def verdict(request):
        if not (first := re.search(r"<answer_A>\nSide (\d)", request.prompt)):
            return json.dumps({"critique": "Not recorded.", "score": 5})
        winner = record_of(request.prompt)["results"][0][f"swap = {first[1] == '2'}"]["winner"]
        if winner not in ("1", "2"):
            return "No verdict."
        return json.dumps({"reason": "Recorded.", "winner": "A" if winner == first[1] else "B"})

    judge = ScriptedModel(verdict)
    questions = [f"Pair {number}" for number in range(len(records))]
    return compare_sync(
        questions, [side(1), side(2)], models=judge, grader=Judge(model=judge), baselines=False
    ).comparisons[0]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ["ASSAY_STORE"] = f"{folder}/store.db"
        for path in map(Path, sys.argv[1:]):
            records = json.loads(path.read_text())
            pair = replay(records)
            print(
                f"{path.name}: {pair.flips} flips of {pair.n}, {pair.judge_failures} failed; "
                f"second against first {pair.wins}-{pair.losses}-{pair.ties}, {pair.verdict}, "
                f"{pair.interval[0]:+.3f} to {pair.interval[1]:+.3f}"
            )
