"""What a classifier alone answers of Banking77 at a certified error, with TRACER beside it.

    python benchmarks/learned_stage.py FOLDER OTHER.json [--labels N ...] [--seeds N] [--tracer]

FOLDER has Banking77's train.csv and test.csv. Each seed tunes on a sample of the first, and is
tried on all of the second. OTHER.json is SQuAD, whose questions stand for other subjects.
`--tracer` needs `pip install tracer-llm`, and gives it the same rows and the same embeddings.
"""

import argparse
import csv
import functools
import json
import os
import random
import tempfile
import time
from pathlib import Path

import numpy as np

from assay import solve_many_sync, tune_sync
from assay.memory.embedder import choose_embedder, unit_vector

MAX_ERROR, OTHERS, INTENTS_LEFT_OUT = 0.05, 1000, 7


def read(path):
    with path.open(newline="") as file:
        return [{"question": it["text"], "answer": it["category"]} for it in csv.DictReader(file)]


def tuned(rows):
    labels = sorted({each["answer"] for each in rows})
    return tune_sync(rows, labels=labels, learn=True, samples=0, max_error=MAX_ERROR).policy


def by_assay(rows, folder):
    """A function from texts to their labels, with None for each that is passed on."""
    if (policy := tuned(rows)) is None:
        return lambda texts: [None] * len(texts)
    least = policy._document.stages[0].answer_at
    return lambda texts: [
        it.label if it and it.margin >= least else None
        for it in map(policy._classifier.predict, texts)
    ]


@functools.cache
def vector_of(text):
    vector = unit_vector(choose_embedder("auto"), text)
    return np.zeros(384, np.float32) if vector is None else vector


def by_tracer(rows, folder):
    import tracer

    traces, place = Path(folder, "traces.jsonl"), tempfile.mkdtemp(dir=folder)
    lines = (json.dumps({"input": each["question"], "teacher": each["answer"]}) for each in rows)
    traces.write_text("\n".join(lines))
    # Its gradient boosting takes hours on 77 labels, and its documentation says to leave it out.
    config = tracer.FitConfig(
        1 - MAX_ERROR, (1 - MAX_ERROR,), verbose=False, skip_candidates=("gbt",)
    )
    vectors = np.stack([vector_of(each["question"]) for each in rows])
    if not tracer.fit(traces, place, vectors, config).manifest.selected_method:
        return lambda texts: [None] * len(texts)

    def label(texts):
        found = tracer.load_router(place).predict_batch(np.stack([*map(vector_of, texts)]))
        return [
            it if ok else None for it, ok in zip(found["labels"], found["handled"], strict=True)
        ]

    return label


def tried(label, rows):
    """The share that is answered, and the share of those that is wrong."""
    said = label([each["question"] for each in rows])
    wrong = [it != row["answer"] for it, row in zip(said, rows, strict=True) if it]
    return len(wrong) / len(rows), sum(wrong) / max(len(wrong), 1)


def speed(rows, test):
    policy, texts = tuned(rows), [each["question"] for each in test]
    for name, work in {
        "the classifier": lambda: [*map(policy._classifier.predict, texts)],
        "solve_many": lambda: solve_many_sync(texts, policy=policy),
    }.items():
        started = time.perf_counter()
        work()
        print(f"{name}: {len(texts) / (time.perf_counter() - started):.0f} rows a second")


def main(options, folder):
    train, test = read(options.folder / "train.csv"), read(options.folder / "test.csv")
    articles = json.loads(options.other.read_text())["data"]
    asked = [it["question"] for each in articles for p in each["paragraphs"] for it in p["qas"]]
    others = [{"question": it, "answer": ""} for it in random.Random(0).sample(asked, OTHERS)]
    ways = {"Assay": by_assay} | ({"TRACER": by_tracer} if options.tracer else {})
    for labels in options.labels:
        for name, way in ways.items():
            figures = []
            for seed in range(options.seeds):
                label = way(random.Random(seed).sample(train, labels), folder)
                figures.append((*tried(label, test), tried(label, others)[0]))
            (answered, _, other), errors = np.mean(figures, 0), [it[1] for it in figures if it[0]]
            print(
                f"{name}, {labels:,} labels: answered {answered:.1%} "
                f"({', '.join(f'{it[0]:.0%}' for it in figures)}), wrong "
                f"{', '.join(f'{it:.1%}' for it in errors)}; other subjects answered {other:.2%}",
                flush=True,
            )
    chance, most = random.Random(0), max(options.labels)
    unknown = chance.sample(sorted({each["answer"] for each in train}), INTENTS_LEFT_OUT)
    known = chance.sample([each for each in train if each["answer"] not in unknown], most)
    for name, way in ways.items():
        answered, _ = tried(way(known, folder), [it for it in test if it["answer"] in unknown])
        print(f"{name}: intents that it never saw answered {answered:.1%}", flush=True)
    speed(chance.sample(train, most), test)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("other", type=Path)
    parser.add_argument("--labels", type=int, nargs="+", default=[2000, 5000])
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--tracer", action="store_true")
    with tempfile.TemporaryDirectory() as folder:
        os.environ["ASSAY_STORE"] = f"{folder}/store.db"
        main(parser.parse_args(), folder)
