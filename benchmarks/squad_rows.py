"""Write SQuAD 2.0's questions as rows for `assay compare`, with and without `--grounded`.

    python benchmarks/squad_rows.py dev-v2.0.json > squad.jsonl

SQuAD is by Stanford's crowdworkers, under CC BY-SA 4.0. The prompts of a grounded answer were tried
on the first four articles, so those are left out. So are gold answers that are too long for the
default grader, and the questions that have no other.
"""

import argparse
import json
from pathlib import Path

from assay.answers.short.cues import word_count
from assay.answers.short.statements import MAX_WORDS

TRIED_ON = 4


def rows(path):
    for article in json.loads(path.read_text("utf-8"))["data"][TRIED_ON:]:
        for paragraph in article["paragraphs"]:
            for asked in paragraph["qas"]:
                given = dict.fromkeys(each["text"] for each in asked["answers"])
                accepted = [each for each in given if word_count(each) <= MAX_WORDS]
                if given and not accepted:
                    continue
                yield {
                    "id": asked["id"],
                    "context": paragraph["context"],
                    "question": asked["question"],
                    "answer": accepted or "unanswerable",
                    "answerable": "yes" if accepted else "no",
                }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("file", type=Path)
    for row in rows(parser.parse_args().file):
        print(json.dumps(row))
