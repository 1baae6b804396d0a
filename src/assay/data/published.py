"""Published data sets: where each file is, its checksum, and how its records become questions."""

import csv
import gzip
import json
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from assay.data.game24 import puzzle
from assay.data.question import Question
from assay.verifiers import Sandbox, asserts

MBPP_ASK = "{prompt}\nIt should pass this test:\n{test}"
HUMANEVAL_ASK = "Complete this Python function.\n\n```python\n{prompt}```"

Parser = Callable[[str, Sandbox | None], Iterator[Question]]


@dataclass(frozen=True)
class Published:
    """A published data set. `terms` credits its makers and names its licence."""

    about: str
    terms: str
    url: str
    sha256: str
    parse: Parser

    def questions(self, data: bytes, sandbox: Sandbox | None) -> list[Question]:
        data = gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
        return list(self.parse(data.decode("utf-8-sig"), sandbox))


def _records(text: str) -> Iterator[Any]:
    return (json.loads(line) for line in text.split("\n") if line.strip())


def _gsm8k(text: str, _: object) -> Iterator[Question]:
    for number, each in enumerate(_records(text), 1):
        gold = each["answer"].split("####")[1].strip().replace(",", "")
        yield Question(each["question"], gold, id=number, kind="math")


def _mgsm(text: str, _: object) -> Iterator[Question]:
    for number, line in enumerate(filter(str.strip, text.split("\n")), 1):
        question, gold = line.split("\t")
        yield Question(question, gold.strip().replace(",", ""), id=number, kind="math")


def _humaneval(text: str, sandbox: Sandbox | None) -> Iterator[Question]:
    for each in _records(text):
        tests = f"{each['test']}\ncheck({each['entry_point']})"
        # Tests and answers both use what the prompt imports and defines.
        hidden = asserts(tests, setup=each["prompt"], sandbox=sandbox)
        ask = HUMANEVAL_ASK.format(prompt=each["prompt"].lstrip("\n"))
        yield Question(ask, id=each["task_id"], kind="code", hidden_check=hidden)


def _mbpp(part: Container[int], text: str, sandbox: Sandbox | None) -> Iterator[Question]:
    """The first test is shown, and guides the strategy. The others grade it."""
    for each in json.loads(text):
        if each["task_id"] in part:
            shown, *hidden = each["test_list"]
            imports = each["test_imports"]
            yield Question(
                MBPP_ASK.format(prompt=each["prompt"].strip(), test=shown),
                id=each["task_id"],
                kind="code",
                verifier=asserts("\n".join([*imports, shown]), sandbox=sandbox),
                hidden_check=asserts("\n".join([*imports, *hidden]), sandbox=sandbox),
            )


def _game24(ranks: Container[int], text: str, _: object) -> Iterator[Question]:
    for each in csv.DictReader(text.splitlines()):
        if int(each["Rank"]) in ranks:
            yield puzzle(int(each["Rank"]), tuple(map(int, each["Puzzles"].split())))


def _mt_bench(text: str, _: object) -> Iterator[Question]:
    return (Question(each["turns"][0], id=each["question_id"]) for each in _records(text))


def _github(repository: str, commit: str, path: str) -> str:
    return f"https://raw.githubusercontent.com/{repository}/{commit}/{path}"


_GSM8K = partial(_github, "openai/grade-school-math", "3101c7d5072418e28b9008a6636bde82a006892c")
_MGSM = partial(_github, "google-research/url-nlp", "452a21ad3dae5668c06ceeac21ff073e1e40f9be")
_MBPP = (
    "Google Research, CC BY 4.0; from a reformatted copy",
    _github(
        "mrigankpawagi/PropertyEval",
        "4e73775e3824006471d85c9180ebd9cadcbfb4ac",
        "sanitized-mbpp.json",
    ),
    "8ac32b2799150228e2d745aed09c870b7e4444246d4727d1004576207ef40769",
)
_GAME24 = (
    "Princeton NLP, MIT",
    _github(
        "princeton-nlp/tree-of-thought-llm",
        "ab400345c5ea39d28ea6d7d3be0e417b11113c87",
        "src/tot/data/24/24.csv",
    ),
    "b9f12b3e36d987a3c714c4cef17d89a137d7c59da26532fcfb93b4821d8111b5",
)

PUBLISHED = {
    "gsm8k": Published(
        "1,319 school word problems, the test part",
        "OpenAI, MIT",
        _GSM8K("grade_school_math/data/test.jsonl"),
        "3730d312f6e3440559ace48831e51066acaca737f6eabec99bccb9e4b3c39d14",
        _gsm8k,
    ),
    "gsm8k-train": Published(
        "its training part, for pilots and tuning",
        "OpenAI, MIT",
        _GSM8K("grade_school_math/data/train.jsonl"),
        "17f347dc51477c50d4efb83959dbb7c56297aba886e5544ee2aaed3024813465",
        _gsm8k,
    ),
    "humaneval": Published(
        "164 Python functions, with hidden tests",
        "OpenAI, MIT",
        _github(
            "openai/human-eval",
            "6d43fb980f9fee3c892a914eda09951f772ad10d",
            "data/HumanEval.jsonl.gz",
        ),
        "b796127e635a67f93fb35c04f4cb03cf06f38c8072ee7cee8833d7bee06979ef",
        _humaneval,
    ),
    "mbpp": Published(
        "257 Python functions, one test shown and the rest hidden",
        *_MBPP,
        partial(_mbpp, range(11, 511)),
    ),
    "mbpp-train": Published(
        "its training part, for pilots and tuning", *_MBPP, partial(_mbpp, range(601, 975))
    ),
    "game24": Published(
        "1,362 puzzles, the easiest first", *_GAME24, partial(_game24, range(1, 10**6))
    ),
    "game24-hard": Published(
        "the 100 of them ranked 901 to 1,000", *_GAME24, partial(_game24, range(901, 1001))
    ),
    "mgsm-en": Published(
        "250 of GSM8K's problems",
        "Google Research, CC BY 4.0",
        _MGSM("mgsm/mgsm_en.tsv"),
        "50021d0f28cc957edcb44e7806425b1c7fbd648ddcb9e0a8ec689d10e57d40fa",
        _mgsm,
    ),
    "mgsm-zh": Published(
        "the same in Chinese",
        "Google Research, CC BY 4.0",
        _MGSM("mgsm/mgsm_zh.tsv"),
        "b2fa63151022370a0de1f4211c8c284eae74b0f5a3b003b1d5982c0d4a73f661",
        _mgsm,
    ),
    "mt-bench": Published(
        "80 open-ended questions, first turns only",
        "LMSYS, Apache 2.0",
        _github(
            "lm-sys/FastChat",
            "0e6d3e4beaab66f4d3f93db72541a4abab8af28d",
            "fastchat/llm_judge/data/mt_bench/question.jsonl",
        ),
        "119565adbab82227089cefdb44c8d7e2cf04dc0a0ec233634c82e7d4e2a944f7",
        _mt_bench,
    ),
}
