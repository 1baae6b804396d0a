import asyncio
import gzip
import json
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest

from assay import UsageError, hidden_rules, read_questions
from assay.data import cache
from assay.data.game24 import makes_24
from assay.data.published import PUBLISHED

SUMS = b'{"question": "How many?", "answer": "Add them.\\n#### 1,250"}\n'


def passes(check, code):
    return asyncio.run(check(f"```python\n{code}\n```")).passed


@pytest.fixture
def served(monkeypatch):
    """gsm8k is a small file on a loopback server."""
    Path("site").mkdir()
    Path("site/test.jsonl").write_bytes(SUMS)
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory="site")) as site:
        threading.Thread(target=site.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{site.server_port}/test.jsonl"
        ours = replace(PUBLISHED["gsm8k"], url=url, sha256=cache.checksum(SUMS))
        monkeypatch.setitem(PUBLISHED, "gsm8k", ours)
        monkeypatch.setenv("ASSAY_DATA", "kept")
        yield Path("site/test.jsonl")
        site.shutdown()


def test_a_set_is_downloaded_once(served):
    (first,) = read_questions("GSM8K")
    served.unlink()
    assert read_questions("gsm8k") == [first]
    assert (first.answer, first.kind) == ("1250", "math")


def test_a_damaged_copy_is_downloaded_again(served):
    read_questions("gsm8k")
    cache.place_of(PUBLISHED["gsm8k"]).write_bytes(SUMS.replace(b"250", b"251"))
    assert read_questions("gsm8k")[0].answer == "1250"


def test_a_download_with_another_checksum_is_not_kept(served):
    served.write_bytes(SUMS * 2)
    with pytest.raises(UsageError, match="not the published gsm8k"):
        read_questions("gsm8k")
    assert not Path("kept").exists()


def test_a_failed_download_says_how_to_use_a_copy(served):
    served.unlink()
    with pytest.raises(UsageError, match="assay data get gsm8k --from FILE"):
        read_questions("gsm8k")


def test_a_published_file_is_known_by_its_content(served):
    assert read_questions(served)[0].answer == "1250"


def test_mbpp_hides_all_but_its_first_test():
    tests = ["assert inc(1) == 2", "assert inc(math.floor(5.5)) == 6"]
    row = {"prompt": "Add one.", "test_list": tests, "test_imports": ["import math"]}
    Path("m.json").write_text(json.dumps([{"task_id": 11, **row}, {"task_id": 700, **row}]))
    (asked,) = read_questions("mbpp=m.json")
    assert tests[0] in asked.question
    assert "5.5" not in asked.question
    assert passes(asked.verifier, "def inc(x): return 2")
    assert not passes(asked.hidden_check, "def inc(x): return 2")
    assert passes(asked.hidden_check, "def inc(x): return x + 1")
    assert [each.id for each in read_questions("mbpp-train=m.json")] == [700]


def test_humaneval_calls_its_check():
    row = {
        "task_id": "H/0",
        "prompt": 'import math\n\ndef root(x):\n    """The square root."""\n',
        "entry_point": "root",
        "test": "def check(candidate):\n    assert candidate(9) == 3",
    }
    Path("h.gz").write_bytes(gzip.compress(json.dumps(row).encode()))
    (asked,) = read_questions("humaneval=h.gz")
    assert asked.verifier is None
    assert passes(asked.hidden_check, "def root(x): return math.sqrt(x)")
    assert not passes(asked.hidden_check, "def other(x): return 3")


@pytest.mark.parametrize(
    ("name", "text", "question", "answer"),
    [
        ("mgsm-zh", '她有"几"个\t2,125\n', '她有"几"个', "2125"),
        ("mt-bench", '{"question_id": 8, "turns": ["Write.", "Again."]}', "Write.", None),
        ("game24-hard", "Rank,Puzzles\n1,1 1 4 6\n901,4 5 6 10\n", "4, 5, 6, 10", None),
    ],
)
def test_published_layouts(name, text, question, answer):
    Path("copy").write_text(text)
    (asked,) = read_questions(f"{name}=copy")
    assert question in asked.question
    assert asked.answer == answer
    with pytest.raises(UsageError, match="not laid out as"):
        read_questions("mbpp=copy")


@pytest.mark.parametrize(
    ("reply", "right"),
    [
        ("Answer: 8 / (3 - 8/3)", True),
        (r"\boxed{\frac{8}{3 - \frac{8}{3}}}", True),
        ("Try 3+3.\n8 ÷ (3 - 8 ÷ 3) = 24", True),
        ("Answer: 8 * 3 = 24", False),
        ("Answer: 8 + 8 + 3 + 3 = 24", False),
        ("Answer: 8 / (3 - 3) * 8", False),
        ("Answer: 8 ** 8 ** 3 ** 3", False),
        ("Answer: 24", False),
    ],
)
def test_game_of_24(reply, right):
    assert makes_24((3, 3, 8, 8), reply) is right


def test_a_hidden_rule_is_solved_by_probing_and_not_told_by_its_text():
    for asked in hidden_rules(30, seed=1):
        x = int(asked.question.rpartition("= ")[2].rstrip("?"))
        a, b, c = (asked.tools[0](x % 2 + 2 * step) for step in range(3))
        steps = x // 2
        assert int(asked.answer) == a + steps * (b - a) + steps * (steps - 1) // 2 * (c - 2 * b + a)
        with pytest.raises(ValueError, match="from 0 to 20"):
            asked.tools[0](x)
    assert hidden_rules(5, seed=1)[4].answer != hidden_rules(5, seed=2)[4].answer


def test_the_design_problems_have_criteria():
    assert len({each.criteria for each in read_questions("design") if each.criteria}) == 10
