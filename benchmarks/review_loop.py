"""The loop on Banking77: tune, batch, review, teach, and tune again, all through the command.

    python benchmarks/review_loop.py FOLDER [--seeds N] [--model MODEL]

FOLDER has Banking77's train.csv and test.csv. No person reviews: a script gives the gold label at
the desk, through its pages. Every policy is tried on test.csv, which nothing is tuned on. With a
MODEL, the first seed also asks it what the second policy leaves, with and without what was taught.
"""

import argparse
import csv
import json
import os
import random
import re
import signal
import subprocess
import sys
import tempfile
import urllib.request
from contextlib import chdir, contextmanager
from pathlib import Path

FIRST_LABELS, BATCH, AUDITED, FOR_THE_MODEL = 1000, 3000, 300, 100
TUNE = "--learn", "--samples", "0", "--max-error", "0.05", "--labels", "@labels.txt", "--json"
COMMAND = sys.executable, "-m", "assay"


def assay(*arguments):
    done = subprocess.run([*COMMAND, *arguments], capture_output=True, text=True, check=False)
    assert done.returncode in (0, 1), done.stderr
    return json.loads(done.stdout) if "--json" in arguments else done.stderr


def read(path):
    with path.open(newline="") as file:
        return [{"question": it["text"], "answer": it["category"]} for it in csv.DictReader(file)]


def written(name, rows):
    Path(name).write_text("".join(json.dumps(each) + "\n" for each in rows))
    return name


def lines_of(name):
    return [json.loads(each) for each in Path(name).read_text().splitlines()]


def batch(name, rows, *flags):
    """Its id, and its output. It is not shown the gold."""
    data = written(f"{name}.jsonl", [{"question": each["question"]} for each in rows])
    run = assay("batch", data, "--out", f"{name}.out.jsonl", "--json", *flags)["run_id"]
    return run, lines_of(f"{name}.out.jsonl")


def scored(output, rows):
    pairs = zip(output, rows, strict=True)
    wrong = [it["value"] != row["answer"] for it, row in pairs if it["status"] == "answered"]
    return f"{len(wrong) / len(rows):.1%} answered, {sum(wrong) / max(len(wrong), 1):.1%} wrong"


def tuned_and_tried(name, rows, test):
    """Gives the test rows that it leaves."""
    assay("tune", written(f"{name}.labels.jsonl", rows), "--out", f"{name}.toml", *TUNE)
    if not Path(f"{name}.toml").exists():
        print(f"  {name}, {len(rows):,} labels: nothing is certified", flush=True)
        return test
    _, output = batch(f"{name}.test", test, "--policy", f"{name}.toml")
    print(f"  {name}, {len(rows):,} labels: {scored(output, test)}", flush=True)
    return [row for it, row in zip(output, test, strict=True) if it["status"] != "answered"]


@contextmanager
def viewer():
    command = *COMMAND, "serve", "--port", "0", "--model", "openai:unused"
    unused = {**os.environ, "OPENAI_API_KEY": "unused"}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=unused) as server:
        try:
            yield re.search(r"(http\S+)/v1", server.stderr.readline())[1]
        finally:
            server.send_signal(signal.SIGINT)


def fetch(url, body=None):
    data = body and json.dumps(body).encode()
    request = urllib.request.Request(url, data, {"content-type": "application/json"})
    with urllib.request.urlopen(request) as response:
        return response.read().decode()


def review(run_url, queue, rows):
    """Gives how many rows it labelled, and for how many the gold was one key away."""
    address, done, at_hand = f"{run_url}/review/{queue}?goal={AUDITED}", 0, 0
    page = fetch(address)
    while found := re.search(r'data-row="(\d+)" data-digest="(\w+)"', page):
        gold = rows[int(found[1]) - 1]["answer"]
        verdict = {"action": "answer", "answer": gold, "digest": found[2], "queue": queue}
        fetch(f"{run_url}/rows/{found[1]}/verdict", verdict)
        done, at_hand = done + 1, at_hand + (f">{gold}</b>" in page)
        page = fetch(f"{address}&after={found[1]}")
    return done, at_hand


def loop(train, test, seed, model):
    shuffled = random.Random(seed).sample(train, len(train))
    first, new = shuffled[:FIRST_LABELS], shuffled[FIRST_LABELS:][:BATCH]
    Path("labels.txt").write_text("\n".join(sorted({each["answer"] for each in train})))
    tuned_and_tried("before", first, test)
    if not Path("before.toml").exists():
        return
    run, output = batch("new", new, "--policy", "before.toml")
    with viewer() as home:
        unsure, at_hand = review(f"{home}/runs/{run}", "unsure", new)
        audited, _ = review(f"{home}/runs/{run}", "audit", new)
        card = re.search(r"(?s)Measured error</h2>(.*?)</p>", fetch(f"{home}/runs/{run}"))[1]
    measured = " ".join(re.sub("<.*?>", "", card).split())
    print(f"  the batch: {scored(output, new)}; an audit of {audited} says {measured}")
    print(f"  {unsure:,} unsure rows, {at_hand / unsure:.0%} with the gold one key away")
    assay("feedback", "export", "reviewed.jsonl", "--run", run)
    print(f"  {assay('memory', 'teach', 'reviewed.jsonl').splitlines()[-1]}")
    reviewed = lines_of("reviewed.jsonl")
    left = tuned_and_tried("after", first + reviewed, test)
    tuned_and_tried("as-many-at-random", first + new[: len(reviewed)], test)
    for memory in ("off", "frozen") if model else ():
        rows = random.Random(0).sample(left, FOR_THE_MODEL)
        flags = "--model", model, "--strategy", "single", "--labels", "@labels.txt"
        _, output = batch(memory, rows, *flags, "--temperature", "0", "--memory", memory)
        print(f"  {model} on what is left, memory {memory}: {scored(output, rows)}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--model")
    options = parser.parse_args()
    train, test = read(options.folder / "train.csv"), read(options.folder / "test.csv")
    for seed in range(options.seeds):
        print(f"Seed {seed}", flush=True)
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            os.environ["ASSAY_STORE"] = f"{folder}/store.db"
            loop(train, test, seed, options.model if seed == 0 else None)
