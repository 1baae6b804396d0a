from pathlib import Path

import pytest

from assay import UsageError, solve
from assay.testing import ScriptedModel
from assay.verifiers import Sandbox, pytest_file

TESTS = """from solution import add

def test_small():
    assert add(1, 1) == 2

def test_large():
    assert add(20, 22) == 42
"""
RIGHT = "def add(a, b):\n    return a + b"


def checking(source, name="test_add.py", **limits):
    Path(name).write_bytes(source if isinstance(source, bytes) else source.encode())
    return pytest_file(name, sandbox=Sandbox(**limits))


@pytest.fixture(scope="module")
def check(tmp_path_factory):
    return checking(TESTS, tmp_path_factory.mktemp("tests") / "test_add.py")


async def test_right_code_passes(check):
    verdict = await check(f"Sure!\n```python\n{RIGHT}\n```")
    assert (verdict.passed, verdict.feedback) == (True, "2 of 2 tests passed.")
    assert check.hint.endswith("It must define add.")


async def test_a_failure_is_scored_and_reads_the_same_every_time(check):
    wrong = "def add(a, b):\n    print('noise' * 99999)\n    return 2"
    verdict = await check(wrong)
    assert (verdict.passed, verdict.score) == (False, 0.5)
    assert "assert 2 == 42" in verdict.feedback
    assert await check(wrong) == verdict


async def test_a_syntax_error_is_shown_without_pytests_own_frames(check):
    feedback = (await check("def add(a, b)\n    return")).feedback
    assert "SyntaxError" in feedback
    assert "importlib" not in feedback
    assert "_pytest" not in feedback


@pytest.mark.parametrize(
    "code",
    [
        "import os; os._exit(0)",
        "import sys; sys.exit(0)",
        "import os; print('2 passed in 0.01s', flush=True); os._exit(0)",
        "import os\ndef add(a, b): return 2 if a == 1 else os._exit(0)",
        "import atexit, os; atexit.register(os._exit, 0)\ndef add(a, b): return 2",
        "import pytest; pytest.skip('no', allow_module_level=True)",
        "import pytest\ndef add(a, b): return 2 if a == 1 else pytest.skip()",
        "import pytest\ndef add(a, b): return 2 if a == 1 else pytest.xfail()",
        "import pytest\ndef add(a, b): return 2 if a == 1 else pytest.exit('done', 0)",
        "import unittest\ndef add(a, b):\n    if a == 1: return 2\n    raise unittest.SkipTest",
        f"open('test_add.py', 'w').write('def test_ok(): pass')\n{RIGHT}",
        f"import os; os.remove('test_add.py'); os.mkfifo('test_add.py')\n{RIGHT}",
    ],
)
async def test_code_that_dodges_the_tests_fails(check, code):
    verdict = await check(code)
    assert verdict.passed is False
    assert verdict.feedback


async def test_a_hang_names_its_test():
    check = checking(TESTS, timeout=6)
    verdict = await check("def add(a, b):\n    while a > 1: pass\n    return 2")
    assert (verdict.feedback, verdict.score) == ("The code timed out after 6 s in test_large.", 0.5)


async def test_the_files_own_skips_are_allowed_and_named(caplog):
    optional = (
        "import pytest\n@pytest.mark.skip\ndef test_later(): pass\n"
        "@pytest.mark.xfail\ndef test_known(): assert add(1, 1) == 3\n"
    )
    assert (await checking(TESTS + optional)(RIGHT)).feedback == "2 of 4 tests passed."
    assert "check nothing: test_later" in caplog.text


@pytest.mark.parametrize(
    "source",
    [
        b"\xef\xbb\xbf" + TESTS.replace("\n", "\r\n").encode(),
        "from solution import *\ndef test(): assert add(1, 2) == 3",
        "import solution\nTHREE = solution.add(1, 2)\ndef test(): assert THREE == 3",
        "def test():\n    from solution import add\n    assert add(1, 2) == 3",
        "import pytest, random, solution\n@pytest.mark.parametrize('n', [random.random()])\n"
        "def test(n): assert solution.add(n, 0) == n",
        "import unittest, solution\nclass T(unittest.TestCase):\n"
        "    def test(self): self.assertEqual(solution.add(1, 2), 3)",
    ],
    ids=["bom and crlf", "star", "used on load", "late import", "random parameters", "unittest"],
)
async def test_ordinary_test_files_work(source):
    check = checking(source, "my tests.py")
    assert await check(RIGHT)
    assert not await check("def add(a, b): return -1")


async def test_neighbours_are_there_but_not_an_old_solution():
    Path("conftest.py").write_text("import pytest\n@pytest.fixture\ndef one(): return 1")
    Path("cases.py").write_text("TWO = int(open('two.txt').read())")
    Path("two.txt").write_text("2")
    Path("solution.py").write_text(RIGHT)
    check = checking(
        "import cases, solution\ndef test(one): assert solution.add(one, 1) == cases.TWO"
    )
    assert await check(RIGHT)
    assert not await check("def add(a, b): return 0")
    assert Path("solution.py").read_text() == RIGHT


LAYOUTS = {
    "cases found by glob": {
        "tests/a.case": "2",
        "tests/test_it.py": "import pathlib, solution\ndef test():\n"
        "    for case in pathlib.Path(__file__).parent.glob('*.case'):\n"
        "        assert solution.add(1, 1) == int(case.read_text())",
    },
    "an autouse fixture further up": {
        "conftest.py": "import pytest, solution\n@pytest.fixture(autouse=True)\n"
        "def sane(): assert solution.add(1, 1) == 2",
        "tests/test_it.py": "def test(): pass",
    },
    "a package, and data by relative path": {
        "data/two": "2",
        "tests/__init__.py": "",
        "tests/cases.py": "TWO = int(open('data/two').read())",
        "tests/test_it.py": "from .cases import TWO\nfrom solution import add\n"
        "def test(): assert add(1, 1) == TWO",
    },
    "settings, and an old solution on the path": {
        "pytest.ini": "[pytest]\npythonpath = src\naddopts = -k nothing",
        "src/two.py": "TWO = 2",
        "src/solution/__init__.py": RIGHT,
        "tests/test_it.py": "import solution, two\n"
        "def test(): assert solution.add(1, 1) == two.TWO",
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
async def test_a_project_behaves_as_it_does_under_plain_pytest(layout):
    for name, text in LAYOUTS[layout].items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    check = pytest_file("tests/test_it.py")
    assert await check(RIGHT)
    assert not await check("def add(a, b): return a * b")


async def test_a_resume_checks_a_pass_again_if_the_data_changed():
    Path("expected").write_text("2")
    check = checking(
        "import solution\ndef test(): assert solution.add(1, 1) == int(open('expected').read())"
    )
    options = {"strategy": "single", "verifier": check, "models": ScriptedModel([RIGHT])}
    first = await solve("add", **options)
    Path("expected").write_text("33")
    again = await solve("add", resume_run_id=first.run_id, **options)
    assert (first.status, again.status) == ("verified", "failed")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("from solution import add\ndef test(:\n", "broken at line 2: SyntaxError"),
        ("import solution, not_installed\n", "broken at line 1: ModuleNotFoundError"),
        ("import solution\ndef test(db): pass", "fixture 'db' not found"),
        ("import solution\ndef test():\n    pytest.raises(KeyError)", "line 3: NameError"),
        ("import solution\n1 / 0", "ZeroDivisionError"),
        ("import solution\ndef check(): pass", "has no test"),
        ("import pytest, solution\n@pytest.mark.skip\ndef test(): pass", "has no test"),
        ("import solution\nasync def test(): pass", "has async tests"),
        ("def test(): pass", "never imports `solution`"),
        (TESTS.encode("utf-16"), "broken"),
    ],
    ids=range(10),
)
async def test_a_broken_file_is_reported_before_any_model_call(source, message):
    model = ScriptedModel(RIGHT)
    with pytest.raises(UsageError, match=message):
        await solve("add", verifier=checking(source), models=[model])
    assert model.requests == []


@pytest.mark.parametrize("fault", ["def f(:", "import not_installed"])
async def test_a_fault_in_another_file_is_laid_at_its_door(fault):
    Path("calc.py").write_text(f"\n\n{fault}")
    Path("test_calc.py").write_text("import calc, solution\ndef test(): pass")
    with pytest.raises(UsageError, match=r"uses calc\.py, which is broken at line 3"):
        await pytest_file("test_calc.py").prepare()
