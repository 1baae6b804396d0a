"""Runs inside the sandbox: load a solution, run assertions on it, and report each on a line."""

from __future__ import annotations

import ast
import json
import os
import sys
import traceback
import types
from pathlib import Path
from typing import Any

from assay_equality import ComparisonGuard, guard_comparisons  # type: ignore[import-not-found]


def main() -> None:
    report = Path("../report.jsonl").open("w", buffering=1)  # noqa: SIM115
    setup, solution, tests, changed = json.load(sys.stdin)
    sys.path[:0] = [os.getcwd(), os.path.abspath("src")]
    sources = (Path(it).read_text(errors="replace") for it in changed if it.endswith(".py"))
    ComparisonGuard(["solution.py", *changed], "".join([solution, *sources]))
    module = sys.modules["solution"] = types.ModuleType("solution")
    names = vars(module)
    try:
        exec(compile(setup, "setup.py", "exec", dont_inherit=True), names)
        exec(compile(solution, "solution.py", "exec", dont_inherit=True), names)
    except BaseException as error:
        print(json.dumps(["failed", f"The code cannot be loaded: {_said(error)}"]), file=report)
    else:
        for statement in ast.parse(tests).body:
            problem = _run(statement, names)
            if problem or isinstance(statement, ast.Assert):
                print(json.dumps(["failed" if problem else "passed", problem]), file=report)
    print(json.dumps(["finished", ""]), file=report)


def _run(statement: ast.stmt, names: dict[str, Any]) -> str:
    """What went wrong, if anything did."""

    def value(expression: ast.expr) -> Any:
        return eval(compile(ast.Expression(expression), "tests.py", "eval"), names)

    shown = ast.unparse(statement).partition("\n")[0]
    guard_comparisons(statement)
    test = statement.test if isinstance(statement, ast.Assert) else None
    try:
        if isinstance(test, ast.Compare) and [type(each) for each in test.ops] == [ast.Eq]:
            found = value(test.left)
            same = found == value(test.comparators[0])
            return "" if same else f"{shown}\nThe left side is {repr(found)[:300]}"
        exec(compile(ast.Module([statement], []), "tests.py", "exec", dont_inherit=True), names)
        if isinstance(statement, ast.FunctionDef) and statement.name.startswith("test"):
            names[statement.name]()
    except BaseException as error:
        return f"{shown}\n{_said(error)}"
    return ""


def _said(error: BaseException) -> str:
    return "".join(traceback.format_exception_only(type(error), error)).strip()


if __name__ == "__main__":
    main()
