"""The manual's Python examples, the replies that a model gives to each, and a trace of their code.

An example is named by its page and the heading above it, as in a link. `REPLIES` gives it a list of
runs. A run is a list of replies in order, or a function of the prompt. Together the runs must reach
all of the example, and the first must print the `text` block that follows it on the page.
"""

import ast
import re
from dataclasses import dataclass

from loopback import completion, function_call
from markdown_it import MarkdownIt


def arithmetic(prompt):
    product = re.search(r"(\d+) times (\d+)", prompt)
    return f"Answer: {int(product[1]) * int(product[2]) if product else 3.5}"


def order(prompt):
    number, city = re.search(r"(\d{4}).* (\w+)\.", prompt).groups()
    return f'{{"number": {number}, "city": "{city}"}}'


def pharmacy(prompt):
    if "You are the pharmacist" in prompt:
        return '{"risks": ["stomach bleeding"]}'
    return ACCEPT if "Merge the reviews" in prompt else "Answer: Ask your doctor first."


ACCEPT = """{"conflicts": [], "complementary": [], "feedback": "Keep it.", "quality": 1,
"correctness": "correct", "action": "accept"}"""
REPORT = ["Noted.", "Noted.", "Sales grew in May, and the team grew in June."]
ORDERS = [(4417, "York"), (441, "Leeds"), (4417, "Hull"), (17, "Leeds")]
STOCK = completion(None, "tool_calls", tool_calls=[function_call("stock", '{"part": "hinge"}')])

REPLIES = {
    "README#from-python": [["Answer: 51", *REPORT]],
    "README.zh-CN#在-python-中使用": [["答案：51"] * 3],
    "answers": [
        [
            *['{"label": "billing"}'] * 3,
            *(f'{{"number": {n}, "city": "{c}"}}' for n, c in ORDERS),
        ]
    ],
    "budgets": [["Hike up a hill.", "Row to an island.", "Sit in the park.", "Row to an island."]],
    "ci#from-python": [arithmetic],
    "comparing#from-python": [arithmetic],
    "confidence": [["Answer: Mercury", "Answer: Gallium", *["Answer: Mercury"] * 3]],
    "extending": [["1. Multiply. 2. Halve.", "Answer: 12"], ["", "Answer: 12"]],
    "examples": [['{"label": "cards"}']],
    "grounding": [["For 30 days.", "Quote: Returns are free for 30 days.\nSupported: yes"]],
    "memory": [["No, only in the first week."]],
    "observing": [["7"]],
    "panel": [["Answer: 127", "print(18 * 7 - 9)", "print(7 * 18 - 9)", "Answer: 117"]],
    "panel#your-own-experts": [pharmacy],
    "solving": [["150", "128"]],
    "strategies#options": [["Use a hosted service."] * 6],
    "tables#from-python": [["Noted."] * 2],
    "tools": [[STOCK, "There are 263 hinges left.", STOCK, "No, we still have 263."]],
    "tuning#from-python": [arithmetic, lambda prompt: "Answer: 1"],
    "tutorial#2-extract-records-from-many-documents": [order],
    "workflows": [REPORT],
}


@dataclass
class Example:
    name: str
    language: str
    code: str
    output: str = ""


def anchor_of(heading):
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


def examples_in(page):
    """A `text` block is the output of the block before it, if no heading comes between them."""
    found, name, last = [], page.stem, None
    tokens = MarkdownIt().parse(page.read_text(encoding="utf-8"))
    for token, following in zip(tokens, [*tokens[1:], None], strict=True):
        if token.type == "heading_open" and token.tag != "h1":
            name, last = f"{page.stem}#{anchor_of(following.content)}", None
        elif token.type == "fence" and token.info == "text" and last:
            last.output = token.content
        elif token.type == "fence":
            found.append(last := Example(name, token.info, token.content))
    return found


class Trace(ast.NodeTransformer):
    """Runs code, and keeps in `missed` the parts that no run has reached.

    A part is a statement, an outcome of a condition, or an expression that can be skipped: a
    lambda's body, a comprehension's item, or the right side of `and` or `or`. Probes are compiled
    into the code, so they work on any thread, and do not slow the library as a trace function does.
    """

    def __init__(self, code):
        self.missed, self._lines = set(), code.splitlines()
        tree = ast.fix_missing_locations(self.visit(ast.parse(code)))
        self._compiled = compile(tree, "<example>", "exec")

    def run(self):
        probes = {"__reached__": self.missed.discard, "__tested__": self._tested}
        exec(self._compiled, {"__name__": "example", **probes})

    def generic_visit(self, node):
        documented = isinstance(node, DEFINITIONS) and ast.get_docstring(node) is not None
        docstring = node.body.pop(0) if documented else None
        super().generic_visit(node)
        if docstring:
            node.body.insert(0, docstring)
        match node:
            case ast.If() | ast.IfExp() | ast.While():
                node.test = self._condition(node.test)
            case ast.comprehension():
                node.ifs = list(map(self._condition, node.ifs))
            case ast.Lambda():
                node.body = self._skippable(node.body)
            case ast.ListComp() | ast.SetComp() | ast.GeneratorExp():
                node.elt = self._skippable(node.elt)
            case ast.DictComp():
                node.value = self._skippable(node.value)
            case ast.BoolOp():
                node.values[1:] = map(self._skippable, node.values[1:])
        return [ast.Expr(self._reached(node)), node] if isinstance(node, ast.stmt) else node

    def _expect(self, node, fault):
        line = self._lines[node.lineno - 1].strip()
        self.missed.add(part := f"{node.lineno}:{node.col_offset} {fault}: {line}")
        return ast.Constant(part)

    def _reached(self, node):
        return ast.Call(ast.Name("__reached__", ast.Load()), [self._expect(node, "never ran")], [])

    def _skippable(self, node):
        return ast.BoolOp(ast.Or(), [self._reached(node), node])  # the probe returns None

    def _condition(self, node):
        if isinstance(node, ast.Constant):  # while True
            return node
        outcomes = [self._expect(node, f"was never {each}") for each in ("true", "false")]
        return ast.Call(ast.Name("__tested__", ast.Load()), [node, *outcomes], [])

    def _tested(self, value, if_true, if_false):
        self.missed.discard(if_true if value else if_false)
        return value


DEFINITIONS = (ast.Module, ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)
