"""Runs inside the sandbox: load a solution, run assertions on it, and report each on a line."""

import ast
import json
import sys
import traceback
import types
from pathlib import Path
from typing import Any


def main() -> None:
    report = Path("../report.jsonl").open("w", buffering=1)  # noqa: SIM115
    setup, solution, tests = json.load(sys.stdin)
    module = sys.modules["solution"] = types.ModuleType("solution")
    names = vars(module)
    try:
        exec(compile(setup, "setup.py", "exec"), names)
        exec(compile(solution, "solution.py", "exec"), names)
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
    try:
        match statement:
            case ast.Assert(ast.Compare(left, [ast.Eq()], [right])):
                found = value(left)
                same = found == value(right)
                return "" if same else f"{shown}\nThe left side is {repr(found)[:300]}"
        exec(compile(ast.Module([statement], []), "tests.py", "exec"), names)
        if isinstance(statement, ast.FunctionDef) and statement.name.startswith("test"):
            names[statement.name]()
    except BaseException as error:
        return f"{shown}\n{_said(error)}"
    return ""


def _said(error: BaseException) -> str:
    return "".join(traceback.format_exception_only(error)).strip()


if __name__ == "__main__":
    main()
