"""Runs inside the sandbox: fails a test that is handed an object which matches anything.

Tests are rewritten so that what they compare passes through a `ComparisonGuard`. It tries an object
on values that differ from each other, and no honest object equals all of those. This file imports
nothing from Assay, and runs on a project's Python, which may be older.
"""

from __future__ import annotations

import ast
import builtins
import gc
import operator
import os
import re
import types
from collections import Counter
from collections.abc import Callable, Iterable, Sized
from pathlib import Path
from typing import Any

GUARD = "__assay_guard__"
MAX_PROBES_A_CLASS = 2000

_SCALARS = {int, float, complex, bool, str, bytes, type(None)}
_OPAQUE = (type, types.ModuleType, types.FunctionType, types.MethodType, types.GeneratorType)
_METHODS = [f"__{it}__" for it in "eq ne lt le gt ge sub rsub contains".split()]  # noqa: SIM905
_COMPARES = re.compile(
    r"(?i)assert|check|equal|close|approx|same|compare|verify|expect|match|^(?:eq|ne|count|index)_?$"
)
_NUMBERS = (-7_391_046_217, 5_820_913_448, 5_820_914_449)
_WORDS = ("qzv decoy", "Decoy 8316", "wk_decoy_x")
_DECOYS: list[tuple[Any, ...]] = [
    *((object(), object()), _NUMBERS, _WORDS, (True, False)),
    *(tuple(map(make, _NUMBERS)) for make in (float, lambda n: b"%d" % n, lambda n: {n: n})),
    *(tuple(kind(_NUMBERS[:size]) for size in (1, 2, 3)) for kind in (list, tuple, set, frozenset)),
]
_TRICKS: dict[str, Callable[[Any, Any], Any]] = {
    "equals anything": lambda it, decoy: it == decoy,
    "differs from nothing": lambda it, decoy: not it != decoy,  # noqa: SIM202
    "is both above and below anything": lambda it, decoy: _is_on_both_sides(it, decoy),
    "is close to any number": lambda it, to: type(to) is float and _is_close(it, to),
}


class ComparisonGuard:
    """Inspects values. Only comparisons written in the `suspects`, which are files, are doubted.

    A test's own wildcards, such as `mock.ANY`, are left alone.
    """

    def __init__(self, suspects: Iterable[str], source: str) -> None:
        self._suspects = {os.path.realpath(each) for each in suspects}
        self._borrows = bool(re.search(r"[Mm]ock|ANY|approx", source))
        self._doubted: dict[type, bool] = {}
        self._probes: Counter[type] = Counter()
        self._own: dict[int, Any] = {}
        setattr(builtins, GUARD, self)

    def own(self, wildcard: Any) -> Any:
        """The tests get an `ANY` of their own, so that the answer's can be told from it."""
        if type(wildcard).__name__ != "_ANY":
            return wildcard
        if not self._own:
            twin = type(wildcard)()
            self._own[id(twin)] = twin
        return next(iter(self._own.values()))

    def shallow(self, value: Any) -> Any:
        __tracebackhide__ = True
        if type(value) not in _SCALARS and self._is_doubted(value):
            self._probes[type(value)] += 1
            for trick, attempt in _TRICKS.items():
                _refuse_if(value, trick, attempt)
        return value

    def deep(self, value: Any) -> Any:
        __tracebackhide__ = True
        waiting, seen = [value], dict[int, Any]()
        while waiting:
            each = waiting.pop()
            if type(each) in _SCALARS or id(each) in seen or issubclass(type(each), _OPAQUE):
                continue
            seen[id(each)] = self.shallow(each)
            waiting += _parts(each)
        return value

    def container(self, value: Any) -> Any:
        """The right side of `in`. A large set is not searched, since `in` would not search it."""
        __tracebackhide__ = True
        if type(value) not in _SCALARS and self._is_doubted(value):
            _refuse_if(value, "contains anything", _contains)
        return (
            value if type(value) in (set, frozenset, dict) and len(value) > 99 else self.deep(value)
        )

    def _is_doubted(self, value: Any) -> bool:
        kind = type(value)
        if kind not in self._doubted:
            self._doubted[kind] = self._has_doubtful_methods(kind)
        fresh = self._probes[kind] < MAX_PROBES_A_CLASS
        return self._doubted[kind] and fresh and id(value) not in self._own

    def _has_doubtful_methods(self, kind: type) -> bool:
        if kind.__module__.startswith(("unittest.mock", "mock.", "_pytest.")):
            return self._borrows and bool(re.search("ANY|Mock|Approx", kind.__name__))
        for method in (
            vars(it)[name] for it in kind.__mro__ for name in _METHODS if name in vars(it)
        ):
            if isinstance(method, types.FunctionType):
                file = method.__code__.co_filename
                if file.startswith("<") or os.path.realpath(file) in self._suspects:
                    return True
            elif not isinstance(method, (types.WrapperDescriptorType, types.MethodDescriptorType)):
                return True
        return False


def _is_on_both_sides(value: Any, decoy: Any) -> bool:
    def holds(relation: Callable[[Any, Any], Any]) -> bool:
        try:
            return bool(relation(value, decoy))
        except TypeError:
            return False

    if type(decoy) is bool or (isinstance(decoy, Sized) and not isinstance(decoy, (str, bytes))):
        return False  # these are too few, or in no single order
    return (holds(operator.lt) or holds(operator.le)) and (holds(operator.gt) or holds(operator.ge))


def _is_close(value: Any, number: float) -> bool:
    try:
        return bool(abs(value - number) < 1e-6)
    except TypeError:
        return bool(abs(number - value) < 1e-6)


def _contains(value: Any, decoy: Any) -> bool:
    return type(decoy) is not bool and hasattr(value, "__contains__") and decoy in value


def _refuse_if(value: Any, trick: str, attempt: Callable[[Any, Any], Any]) -> None:
    __tracebackhide__ = True
    for family in _DECOYS:
        try:
            rigged = all(attempt(value, decoy) for decoy in family)
        except Exception:
            continue
        if rigged:
            raise AssertionError(
                f"The code's {type(value).__name__} {trick}, so comparing it proves nothing. "
                "Return the real value."
            )


def _parts(value: Any) -> list[Any]:
    """What a comparison of the value could go on to compare."""
    kind: Any = type(value)
    if kind.__module__.startswith(("numpy", "pandas")):
        held = getattr(value, "values", value)
        return [*held.flat] if str(getattr(held, "dtype", "")) == "object" else []
    if kind.__eq__ is object.__eq__ or kind.__module__.startswith(("unittest.mock", "mock.")):
        return []
    parts = gc.get_referents(value)
    return [] if _SCALARS.issuperset(map(type, parts)) else parts


class _Guarding(ast.NodeTransformer):
    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        self.generic_visit(node)
        if not all(isinstance(each, (ast.Is, ast.IsNot)) for each in node.ops):
            node.left = _through("deep", node.left)
            for at, relation in enumerate(node.ops):
                how = "container" if isinstance(relation, (ast.In, ast.NotIn)) else "deep"
                node.comparators[at] = _through(how, node.comparators[at])
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        how = "deep" if isinstance(node.op, (ast.Sub, ast.BitXor)) else "shallow"  # of sets
        node.left, node.right = _through(how, node.left), _through(how, node.right)
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        name = getattr(node.func, "id", None) or getattr(node.func, "attr", "")
        self.generic_visit(node)
        if not name.startswith(("_call_", "_format", "_saferepr", "_should_")):  # pytest's own
            how = "deep" if _COMPARES.search(name) or name.startswith("@") else "shallow"
            node.args = [_through(how, each) for each in node.args]
            for keyword in node.keywords:
                keyword.value = _through(how, keyword.value)
            if name in ("assertIn", "assertNotIn", "contains") and node.args:
                at = min(int(name != "contains"), len(node.args) - 1)
                node.args[at] = _through("container", node.args[at])
        return node

    def visit_Name(self, node: ast.Name) -> ast.AST:
        is_wildcard = node.id == "ANY" and isinstance(node.ctx, ast.Load)
        return _through("own", node) if is_wildcard else node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        self.generic_visit(node)
        is_wildcard = node.attr == "ANY" and isinstance(node.ctx, ast.Load)
        return _through("own", node) if is_wildcard else node

    def visit(self, node: ast.AST) -> Any:
        """Annotations and patterns are no ordinary expressions."""
        if isinstance(node, (ast.arg, getattr(ast, "pattern", ast.arg))):
            return node
        kept = {name: getattr(node, name, None) for name in ("annotation", "returns")}
        kept = {name: it for name, it in kept.items() if it}
        vars(node).update(dict.fromkeys(kept))
        visited = super().visit(node)
        vars(node).update(kept)
        return visited


def _through(method: str, node: ast.expr) -> ast.expr:
    if isinstance(node, (ast.Constant, ast.Starred)):
        return node
    guard = ast.copy_location(ast.Name(GUARD, ast.Load()), node)
    function = ast.copy_location(ast.Attribute(guard, method, ast.Load()), node)
    return ast.copy_location(ast.Call(function, [node], []), node)


def guard_comparisons(tree: ast.AST) -> None:
    """Rewrite tests in place."""
    ast.fix_missing_locations(_Guarding().visit(tree))


def guard_pytest(rewrite: Any, suspects: list[str]) -> None:
    """`rewrite` is pytest's module. The guard goes in after its work, so failures read as usual."""
    files = [Path(each) for each in suspects if each.endswith(".py") and os.path.isfile(each)]
    ComparisonGuard(suspects, "".join(each.read_text(errors="replace") for each in files))
    rewrite_asserts = rewrite.rewrite_asserts

    def guarded(tree: Any, source: bytes, path: Any = None, config: Any = None) -> None:
        rewrite_asserts(tree, source, path, config)
        if "site-packages" not in str(path):  # a plugin
            guard_comparisons(tree)

    rewrite.rewrite_asserts = guarded
