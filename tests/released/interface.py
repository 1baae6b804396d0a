"""The interface as data: all that a user's code, scripts and settings can name.

Sets are written as dicts, so that `records.differences` lets a later release add to any of them.
"""

import asyncio
import dataclasses
import inspect
import io
import json
import re
import subprocess
import sys
from pathlib import Path

import click
import pydantic
import quiz
from released.surroundings import command, model_server, printed
from served import Served

import assay
from assay.testing import ScriptedModel

MODULES = [assay, assay.events, assay.testing, assay.tools, assay.verifiers]
NOT_PUBLIC = ["assay.Policy"]  # these constructors


def names():
    """Each public name, with its signature, or its bases, attributes and methods."""
    return {name: _described(name, value) for name, value in _public().items()}


def required_parameters():
    """By callable. This is the one list that may shrink, and may not grow."""
    found = {}
    for name, described in names().items():
        methods = {f"{name}.{key}": each for key, each in described.get("members", {}).items()}
        for where, each in {name: described, **methods}.items():
            if "parameters" in each:
                needed = (key for key, it in each["parameters"].items() if "optional" not in it)
                found[where] = " ".join(needed)
    return found


def results():
    """The attributes of what public calls return, by the way to reach them."""
    found = {}

    def visit(where, value):
        if isinstance(value, list | tuple):
            for each in value:
                visit(f"{where}[]", each)
        elif isinstance(value, dict):
            for each in value.values():
                visit(f"{where}{{}}", each)
        elif _is_ours(type(value)):
            attributes = _fields(type(value)) or [*_members(type(value)), *vars(value)]
            for name in _unhidden(attributes):
                found.setdefault(where, {})[name] = True
                visit(f"{where}.{name}", getattr(value, name))

    for where, value in asyncio.run(_samples()).items():
        visit(where, value)
    return found


def commands():
    """Each command's arguments and flags, as click has them while it prints the help."""

    class Watching(io.TextIOWrapper):
        def write(self, text):
            contexts.append(click.get_current_context(silent=True))
            return super().write(text)

    contexts = []
    command("--help", stdout=Watching(io.BytesIO(), "utf-8"))
    return dict(_commands("assay", next(filter(None, contexts))))


def strategies():
    listed = printed("strategies")
    return {it["name"]: {k: json.dumps(v) for k, v in it["options"].items()} for it in listed}


def prompts():
    texts = printed("strategies", "--prompts")
    return {name: _set(re.findall(r"\{(\w+)\}", text)) for name, text in texts.items()}


def choices():
    """The names that are accepted as a grader, a tool, a study, a data set or an agent type."""
    row = {"question": "Pick.", "answer": "1", "hidden_tests": "assert True"}
    Path("number.json").write_text(json.dumps([row]))
    Path("choice.json").write_text(json.dumps([row | {"choices": "red|blue", "answer": "B"}]))

    def accepted(flag, *values):
        words = "--strategy", "single", "--estimate", flag
        return _set(
            each
            for each in values
            if any(
                command("compare", data, *words, each).returncode == 0
                for data in ("number.json", "choice.json")
            )
        )

    def listed(*words):
        return _set(line.split()[0] for line in command(*words).stdout.splitlines())

    graders = "auto", "exact", "numeric", "math", "choice", "tests", "judge", "judge:openai:large"
    with model_server():
        return {
            "graders": accepted("--grader", *graders),
            "tools": accepted("--tool", "read", "write", "run_command", "run_python"),
            "studies": listed("study"),
            "data sets": listed("data", "list"),
            "agent types": _set(assay.list_agent_types()),
        }


def routes():
    """The status of each route of `assay serve`, and the keys of its reply."""
    printed("runs", "list")  # making the store here spares the server a slow import
    words = sys.executable, "-m", "assay", "serve", "--port", "0"
    with model_server(), subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as process:
        try:
            served = Served(int(re.search(r":(\d+)/v1", process.stderr.readline())[1]))
            return _routes(served)
        finally:
            process.kill()


PARTS = {
    each.__name__: each for each in (names, results, commands, strategies, prompts, choices, routes)
}


def describe():
    return {name: part() for name, part in PARTS.items()} | {"required": required_parameters()}


def _public():
    return {f"{m.__name__}.{name}": getattr(m, name) for m in MODULES for name in sorted(m.__all__)}


def _described(name, value):
    if not inspect.isclass(value):
        return _signature(value) if inspect.isfunction(value) else {}
    public = {each: known for known, each in _public().items() if inspect.isclass(each)}
    bases = (base for base in value.__mro__[1:-1] if base in public or _is_built_in(base))
    members = {key: getattr(value, key, None) for key in _members(value)}
    made = {}
    if name not in NOT_PUBLIC and inspect.isfunction(value.__init__):
        made = _signature(value)
    return made | {
        "bases": _set(public.get(base, base.__name__) for base in bases),
        "members": {
            key: _signature(each, inspect.isfunction(each)) if inspect.isroutine(each) else {}
            for key, each in members.items()
        },
    }


def _signature(function, method=False):
    parameters = {}
    for position, each in enumerate([*inspect.signature(function).parameters.values()][method:]):
        # A caller never writes the name of these, so it is free to change.
        unnamed = {each.VAR_POSITIONAL: "*", each.VAR_KEYWORD: "**"}
        unnamed[each.POSITIONAL_ONLY] = f"#{position}"
        facts = parameters[unnamed.get(each.kind, each.name)] = {}
        if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD):
            facts["position"] = position
        if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY):
            facts["keyword"] = True
        if each.default is not each.empty or each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            facts["optional"] = True
        if _is_plain(each.default):
            facts["default"] = repr(each.default)
    return {"async": inspect.iscoroutinefunction(function), "parameters": parameters}


def _members(kind):
    own = (base for base in kind.__mro__ if _is_ours(base))
    found = (name for base in own for name in (*vars(base), *inspect.get_annotations(base)))
    return _unhidden([*_fields(kind), *found])


def _fields(kind):
    if dataclasses.is_dataclass(kind):
        return _unhidden(each.name for each in dataclasses.fields(kind))
    return list(kind.model_fields) if issubclass(kind, pydantic.BaseModel) else []


async def _samples():
    model, events = quiz.knowing("sure"), []
    judge = assay.verifiers.Judge(model=ScriptedModel('{"critique": "Thin.", "score": 7}'))
    rival = assay.verifiers.Judge(model=ScriptedModel('{"reason": "Same.", "winner": "tie"}'))

    async def script():
        budgets.append(assay.budget())
        judged.extend([await judge.score("Why?", "So."), await rival.compare("Why?", "So.", "No.")])

    budgets, judged, estimates = [], [], []
    await (run := assay.Workflow(script, model=model, on_event=events.append)).run()
    tuning = await assay.tune(
        quiz.questions(14), models=[model], samples=1, max_error=0.5, on_estimate=estimates.append
    )
    outcome = await assay.solve("Item 1?", policy=tuning.policy)
    memory = assay.Memory("sample")
    await memory.add([{"title": "Returns", "text": "Returns are free."}])
    learned = await assay.feedback(outcome.run_id, correct=False, answer="2", memory=memory)
    reviser = ScriptedModel('{"critique": "Thin.", "score": 3}')
    comparison = await assay.compare(
        quiz.questions(1), ["single", "self-refine"], models=[model], judge=reviser, baselines=False
    )
    return {
        "solve()": outcome,
        "compare()": comparison,
        "tune()": tuning,
        "on_estimate": estimates[0],
        "feedback()": learned,
        "Workflow()": run,
        "budget()": budgets[0],
        "Judge.score()": judged[0],
        "Judge.compare()": judged[1],
        "Memory()": memory,
        "Memory.search()": await memory.search("returns"),
        "Memory.entries('note')": await memory.entries("note"),
        "Memory.entries('lesson')": await memory.entries("lesson"),
        "create_engine()": assay.create_engine("Why?"),
        "ScriptedModel()": ScriptedModel("ok"),
        "RequestError()": assay.RequestError("no"),
        "TransientError()": assay.TransientError("no"),
        "ToolInDoubt()": assay.ToolInDoubt("no"),
    }


def _commands(path, context):
    parameters = context.command.get_params(context)
    arguments = [each for each in parameters if isinstance(each, click.Argument)]
    flags = {
        flag: _parameter(each)
        for each in parameters
        if isinstance(each, click.Option)
        for flag in (*each.opts, *each.secondary_opts)
    }
    yield path, {f"#{n}": _parameter(each) for n, each in enumerate(arguments)} | flags
    if isinstance(group := context.command, click.Group):
        for name in group.list_commands(context):
            inner = click.Context(group.get_command(context, name), context, name)
            yield from _commands(f"{path} {name}", inner)


def _parameter(parameter):
    info = parameter.to_info_dict()
    facts = {
        "switch" if info.get("is_flag") else "takes a value": True,
        "optional": not info["required"],
        "repeats": info["multiple"] or info["nargs"] == -1,
        "choices": _set(info["type"].get("choices", ())),
        "default": _is_plain(default := info["default"]) and default and str(default),
    }
    return {name: fact for name, fact in facts.items() if fact}


def _routes(served):
    found = {}

    def ask(path, body=None, case=""):
        response = served.send(body, path=path).getresponse()
        text = response.read().decode()
        chunks = re.findall(r"^data: (\{.*)", text, re.MULTILINE)
        data = [*map(json.loads, chunks)] if chunks else json.loads(text) if path != "/" else None
        route = f"{'GET' if body is None else 'POST'} {path} {case}".strip()
        found[route] = {"status": response.status, "keys": _set(_keys(data))}
        return data

    for path in ("/", "/health", "/v1/models", "/v1/models/vote"):
        ask(path)
    chat = "/v1/chat/completions"
    every = {"max_tokens": 99, "temperature": 0.5, "top_p": 0.9, "seed": 1, "user": "ann"}
    answer = ask(chat, every | {"metadata": {}, "assay": {"type": "math"}})
    streamed = {"stream": True, "stream_options": {"include_usage": True}}
    ask(chat, streamed | {"max_completion_tokens": 99}, "streamed")
    schema = {"type": "object", "properties": {"name": {"type": "string"}}}
    shape = {"type": "json_schema", "json_schema": {"name": "city", "schema": schema}}
    ask(chat, {"response_format": shape}, "with a schema")
    ask(chat, {"model": "none-such"}, "with an unknown model")
    ask("/v1/feedback", json.dumps({"run_id": answer["assay"]["run_id"], "correct": True}))
    return found


def _keys(data, where=""):
    if isinstance(data, list):
        return [key for each in data for key in _keys(each, f"{where}[]")]
    items = data.items() if isinstance(data, dict) else ()
    return [key for name, it in items for key in [f"{where}.{name}", *_keys(it, f"{where}.{name}")]]


def _set(items):
    return dict.fromkeys(items, True)


def _unhidden(items):
    return sorted({name for name in items if not name.startswith("_")})


def _is_ours(kind):
    return kind.__module__.partition(".")[0] == "assay"


def _is_built_in(kind):
    return kind.__module__ == "builtins"


def _is_plain(value):
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    return value is None or type(value) in (bool, int, float, str)
