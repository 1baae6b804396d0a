"""A cascade from a small embedded model to a larger one, timed against the larger one alone.

    python benchmarks/live_cascade.py FOLDER

FOLDER has Banking77's train.csv and test.csv. The task is to sort the test messages of eight
intents. Both models are loaded before any timing, and no run reuses another's replies.
"""

import os
import sys
import tempfile
import time
from pathlib import Path
from statistics import fmean

from learned_stage import read

from assay import solve_many_sync, solve_sync, tune_sync

CHEAP, DEAR = "local:HuggingFaceTB/SmolLM2-360M-Instruct", "local:HuggingFaceTB/SmolLM3-3B"
INTENTS = [
    *("card_arrival", "exchange_rate", "pin_blocked", "failed_transfer", "terminate_account"),
    *("age_limit", "lost_or_stolen_card", "apple_pay_or_google_pay"),
]
MATCH = {"labels": INTENTS, "models": CHEAP, "match": DEAR, "min_agreement": 0.9}
TO_TUNE = 150


def timed(work, *arguments, **keywords):
    started = time.perf_counter()
    return work(*arguments, **keywords), time.perf_counter() - started


def main(folder):
    train, test = (
        [each for each in read(Path(folder, name)) if each["answer"] in INTENTS]
        for name in ("train.csv", "test.csv")
    )
    texts, once = [each["question"] for each in test], {"strategy": "single", "temperature": 0}
    for model in (CHEAP, DEAR):
        solve_sync("Hello", labels=INTENTS, models=model, **once)
    tuning, seconds = timed(tune_sync, [it["question"] for it in train], sample=TO_TUNE, **MATCH)
    print(f"{tuning.summary} Tuned in {seconds:.0f} s.", flush=True)
    dear = None
    for name, how in {
        "the dear model": {"labels": INTENTS, "models": DEAR, **once},
        "the cheap model": {"labels": INTENTS, "models": CHEAP, **once},
        "batch --match": MATCH,
        "the tuned policy": {"policy": tuning.policy},
    }.items():
        found, seconds = timed(solve_many_sync, texts, keep=None, **how)
        dear = dear or found
        agreeing = fmean(it.value == other.value for it, other in zip(found, dear, strict=True))
        right = fmean(it.value == row["answer"] for it, row in zip(found, test, strict=True))
        asked = fmean(each.history[-1].model == DEAR for each in found)
        print(
            f"{name}: {len(found)} rows in {seconds:.0f} s, {asked:.1%} to the dear model, "
            f"{agreeing:.1%} agree with it, {right:.1%} right",
            flush=True,
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as store:
        os.environ["ASSAY_STORE"] = f"{store}/store.db"
        main(*sys.argv[1:])
