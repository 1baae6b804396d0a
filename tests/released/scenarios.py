"""What a user did with a release, and does again with every later one.

Add scenarios freely, but never edit one, nor the files and functions that it uses: each release's
records were made by this very code. A release is tested on the scenarios that it has records of.

A scenario in `STORED` takes the id of the run to resume, or None to make it. It returns that id and
the result. One in `FOLLOW_UPS` does something new with the store, given those ids by name.
"""

import asyncio
import json
import os
import re
import shutil
from dataclasses import asdict
from functools import partial
from pathlib import Path
from unittest import mock

from pydantic import BaseModel
from released.records import as_json, without
from released.surroundings import command, printed

import assay
from assay import Memory, Policy, Price, Workflow, agent, parallel, verifiers

SMALL, LARGE = BOTH = ["openai:small", "openai:large"]
PRICES = {SMALL: Price(0.5, 1.5), LARGE: Price(5, 15, 1)}
SUM, CHOICE = "What is 17 times 3?", "Should we rent or buy the van?"
A_NUMBER = verifiers.regex(r"Answer: \d+")
SUMS = [{"question": f"What is {n} times 3?", "answer": 3 * n} for n in range(20, 36)]
NOTES = [
    {"title": "Times tables", "text": "What is a number times 3? Add it to itself twice."},
    {"title": "Returns", "text": "Returns are free for 30 days at Maple Street."},
    {"title": "退货", "text": "三十天内可以免费退货。"},
]
FILES = {
    "sums.csv": "question,answer\n" + "".join(f"{s['question']},{s['answer']}\n" for s in SUMS),
    "city.json": json.dumps(
        {"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]}
    ),
    "mine.py": (
        "from assay import agent\n\n\n"
        "async def twice(task):\n"
        "    draft = await agent(task.question)\n"
        '    return await agent(f"{task.question}\\nCheck this draft: {draft}")\n'
    ),
    "assay.toml": (
        '[prices."openai:small"]\ninput = 0.5\noutput = 1.5\n\n'
        '[prices."openai:large"]\ninput = 5\noutput = 15\n'
    ),
}


def write_files(release=None):
    """Put the user's own files in the current folder, and those that a release wrote there."""
    for name, text in FILES.items():
        Path(name).write_text(text)
    for file in (release / "files").iterdir() if release else ():
        shutil.copyfile(file, file.name)


class City(BaseModel):
    name: str
    districts: int


def stock(item: str) -> int:
    """How many of an item are in stock."""
    return len(item)


def is_51(answer):
    return answer.endswith("Answer: 51"), "That is not the product."


def nearness(answer):
    return 1 / (2 + len(answer) % 5)


async def plan_first(task):
    await agent(f"List the steps to solve this:\n{task.question}", label="plan")
    return await agent(task.question, sees=["plan"], model=task.models[-1])


async def survey():
    assay.phase("Ask")
    assay.log("Starting.")
    plain = await agent(CHOICE, label="first")
    views = await parallel(partial(agent, f"Comment on {each}.") for each in assay.args())
    city = await agent("Name a city.", schema=City, instructions="Be brief.")
    shaped = await agent("Name another.", schema=json.loads(FILES["city.json"]))
    assay.phase("Check")
    stocked = await agent("How many vans are in stock?", tools=[stock], model=LARGE)
    tuned = await agent(SUM, temperature=0.3, top_p=0.9, max_tokens=200, seed=7)
    cold = await agent(SUM, temperature=0)
    judge = verifiers.Judge(model=LARGE, criteria="low upkeep")
    grade, preference = await judge.score(CHOICE, plain), await judge.compare(CHOICE, *views[:2])
    inner = await assay.solve(SUM, strategy="vote:n=3", kind="math")
    last = await agent("Sum up.", sees=["first"])
    judged = [grade.score, grade.critique, preference.winner]
    left = assay.budget().remaining()
    return [
        plain,
        views,
        dict(city),
        shaped,
        stocked,
        tuned,
        cold,
        judged,
        inner.answer,
        last,
        left,
    ]


async def three_steps():
    first = await agent(CHOICE)
    second = await agent(f"Argue against this: {first}")
    return [first, second, await agent(f"Settle it: {second}", max_tokens=100)]


def workflow(script, run_id, **options):
    run = Workflow(script, resume_run_id=run_id, prices=PRICES, **options)
    try:
        result = run.run_sync()
    except assay.BudgetExhausted:
        result = "stopped by its budget"
    return run.run_id, {"result": result, "usage": asdict(run.usage)}


def solve(question, strategy, run_id, memory=None, **options):
    outcome = assay.solve_sync(
        question,
        strategy=strategy,
        resume_run_id=run_id,
        prices=PRICES,
        memory=memory and Memory(memory),
        **options,
    )
    return outcome.run_id, outcome.to_dict()


def solve_command(words, run_id):
    outcome = printed("runs", "resume", run_id) if run_id else printed("solve", *words)
    return outcome["run_id"], outcome


def not_thinking(scenario, run_id):
    with mock.patch.dict(os.environ, ASSAY_DISABLE_THINKING="true"):
        return scenario(run_id)


def figures(found):
    """Of a comparison or a tuning. A later release may write a policy in a newer format."""
    return found["run_id"], without(found, "latency", "warnings", "version", "policy")


def batch_command(_):
    words = "batch sums.csv --out answers.jsonl --limit 3 --type math --strategy vote:n=4"
    counts = printed(*words.split())
    rows = map(json.loads, Path("answers.jsonl").read_text().splitlines())
    return counts["run_id"], {"counts": counts, "rows": list(rows)}


def job_command(words, _):
    return figures(printed(*words.split()))


def compare(run_id):
    arms = ["single", assay.Arm("self-refine", name="refined", models=[LARGE]), plan_first]
    found = assay.compare_sync(SUMS[:2], arms, kind="math", prices=PRICES, resume_run_id=run_id)
    return figures(found.to_dict())


def compare_by_judge(run_id):
    questions, arms = [CHOICE, "Should we move?"], ["single", "best-of:n=2"]
    found = assay.compare_sync(questions, arms, grader=f"judge:{LARGE}", resume_run_id=run_id)
    return figures(found.to_dict())


def tune(file, run_id, memory=None, preface="", **options):
    found = assay.tune_sync(
        [each | {"question": preface + each["question"]} for each in SUMS],
        kind="math",
        max_error=0.35,
        prices=PRICES,
        memory=memory and Memory(memory, frozen=True),
        resume_run_id=run_id,
        **options,
    )
    assert found.certified, found.summary
    found.policy.save(file)
    run_id, result = figures(found.to_dict())
    return run_id, result | {"promise": found.policy.promise}


def prepare():
    """Before the scenarios."""
    for namespace in ("shop", "handbook"):
        asyncio.run(Memory(namespace).add(NOTES))


def conclude(runs):
    """After them: feedback, and an export."""
    asyncio.run(assay.feedback(runs["solves"]["with memory"], correct=False, answer="16"))
    for number, correct in enumerate([True, False, True]):
        outcome = assay.solve_sync(f"What is {number} times 3?", policy="vote.policy.toml")
        asyncio.run(assay.feedback(outcome.run_id, correct=correct))
    asyncio.run(Memory("shop").export_to("export.jsonl"))


STORED = {
    "workflows": {
        "survey": partial(workflow, survey, args=["vans", "rents", "vans"], budget_total=50),
        "in tokens": partial(workflow, three_steps, budget_total=50_000, budget_unit="tokens"),
        "unfinished": partial(workflow, three_steps, budget_total=2),
        "not thinking": partial(not_thinking, partial(workflow, three_steps)),
    },
    "solves": {
        "auto": partial(solve, SUM, "auto", kind="math"),
        "single": partial(solve, CHOICE, "single", instructions="Be brief.", max_tokens=300),
        "repair": partial(solve, f"Guess. {SUM}", "repair", verifier=is_51, kind="math"),
        "agentic": partial(solve, "How many vans are in stock?", "agentic", tools=[stock]),
        "best-of": partial(solve, CHOICE, "best-of:n=3", judge=LARGE, criteria="low upkeep"),
        "best-of by pairs": partial(solve, CHOICE, "best-of:n=2,judging=pairs"),
        "best-of with a check": partial(
            solve, f"Guess. {SUM}", "best-of:n=2", verifier=verifiers.regex("Answer: 51")
        ),
        "vote": partial(solve, SUM, "vote", kind="math", models=BOTH, seed=1, max_tokens=200),
        "vote on prose": partial(solve, CHOICE, "vote:n=3", entailment="judge"),
        "self-refine": partial(solve, CHOICE, "self-refine", criteria="low upkeep"),
        "reflection": partial(solve, CHOICE, "reflection", models=BOTH, max_tokens=400),
        "adversarial": partial(solve, SUM, "adversarial", models=BOTH, kind="logic"),
        "dialectic": partial(solve, CHOICE, "dialectic", instructions="Use euros."),
        "ensemble": partial(solve, CHOICE, "ensemble", models=BOTH, scorer=nearness),
        "tree": partial(solve, CHOICE, "tree"),
        "panel": partial(solve, f"Guess. {SUM}", "panel", kind="math", memory="shop"),
        "code": partial(solve, "Write unique(items).", "single", kind="code"),
        "confidence": partial(solve, SUM, "single", kind="knowledge", confidence=4),
        "learning": partial(
            solve, f"Guess. {SUM}", "repair", verifier=is_51, kind="math", memory="shop"
        ),
        "learning for a policy": partial(
            solve, f"Guess. {SUM}", "repair", verifier=A_NUMBER, kind="math", memory="handbook"
        ),
        "with memory": partial(solve, "What is 5 times 3?", "single", kind="math", memory="shop"),
        "own prompt": partial(solve, SUM, "vote:n=3", prompts={"vote.ending": "End on Answer:"}),
        "own function": partial(solve, SUM, plan_first, models=BOTH),
    },
    "jobs": {
        "compare": compare,
        "compare by judge": compare_by_judge,
        "tune a strategy": partial(
            tune,
            "strategy.policy.toml",
            models=[LARGE],
            samples=1,
            preface="Guess. ",  # so that only repair gets them right
            strategies=["repair"],
            verifier=A_NUMBER,
            prompts={"repair.revise": "{question}\n\n{failures}\n\nTry once more."},
        ),
        "tune with memory": partial(
            tune, "memory.policy.toml", models=[LARGE], samples=1, memory="handbook"
        ),
    },
    "commands": {
        "solve": partial(solve_command, [SUM, "--type", "math", "--seed", "3", "--confidence"]),
        "solve with a check": partial(
            solve_command,
            ["Name a city.", "--schema", "city.json", "--max-tokens", "99", "--budget-usd", "1"],
        ),
        "solve not thinking": partial(not_thinking, partial(solve_command, [CHOICE])),
        "batch": batch_command,
        "compare": partial(
            job_command,
            "compare sums.csv --limit 2 --type math --strategy single --strategy mine.py:twice "
            "--strategy vote:n=3@openai:large",
        ),
        "tune": partial(
            job_command,
            "tune sums.csv --type math --samples 6 --seed 2 --max-error 0.35 "
            "--out vote.policy.toml",
        ),
    },
}


def list_runs(runs):
    jobs = [runs["commands"][name] for name in ("batch", "compare", "tune")]
    lists = [printed("runs", "list", *job, "--limit", "1000") for job in [[], *zip(jobs)]]
    return without(lists, "started")  # it is in the local time zone


def show_runs(runs):
    """Between them, these have every kind of run and of step."""
    member = printed("runs", "list", runs["commands"]["compare"])[-1]["run_id"]
    ids = [
        *(runs["workflows"][name] for name in ("survey", "unfinished")),
        *(runs["solves"][name] for name in ("panel", "learning", "ensemble")),
        *(runs["commands"][name] for name in ("solve", "compare")),
        member,
    ]
    return without({each: printed("runs", "show", each) for each in ids}, "started")


def show_as_text(runs):
    shown = command("runs", "show", runs["workflows"]["survey"], "-v")
    return [shown.returncode, sorted(set(re.findall(r"Opinion \d+", shown.stdout)))]


def finish(runs):
    return workflow(three_steps, runs["workflows"]["unfinished"], budget_total=3)[1]


def read_memory(namespace, _):
    async def read():
        memory = Memory(namespace)
        queries = ["returns", "free returns", "Maple Street", "退货", "What is 17 times 3?"]
        return {
            "status": without(await memory.status(), "store", "namespaces"),
            "entries": {each.id: each.model_dump(mode="json") for each in await memory.entries()},
            "found": {query: (await memory.search(query))[0].id for query in queries},
        }

    return asyncio.run(read())


def import_memory(runs):
    count = asyncio.run(Memory("imported").import_from("export.jsonl"))
    return {"count": count, **read_memory("imported", runs)}


def answer(file, _, question="What is 41 times 3?", **options):
    policy = Policy.load(file)
    outcome = assay.solve_sync(question, policy=policy, **options)
    outcome = without(outcome.to_dict(), "run_id")
    return {"promise": policy.promise, "models": policy.models, "outcome": outcome}


def answer_command(_):
    return without(
        printed("solve", "What is 43 times 3?", "--policy", "vote.policy.toml"), "run_id"
    )


def label(_):
    outcome = assay.solve_sync("What is 44 times 3?", policy="vote.policy.toml")
    return asdict(asyncio.run(assay.feedback(outcome.run_id, correct=True)).drift)


def give_feedback(runs):
    learned = asyncio.run(assay.feedback(runs["solves"]["vote"], answer="51"))
    return [learned.correct, learned.namespace]


FOLLOW_UPS = {
    "runs": {
        "list": list_runs,
        "show": show_runs,
        "show as text": show_as_text,
        "finish": finish,
        "feedback": give_feedback,
    },
    "memory": {"read": partial(read_memory, "shop"), "import": import_memory},
    "policies": {
        "vote": partial(answer, "vote.policy.toml"),
        "vote with a seed": partial(answer, "vote.policy.toml", seed=5),
        "strategy": partial(
            answer, "strategy.policy.toml", question=f"Guess. {SUM}", verifier=A_NUMBER
        ),
        "memory": partial(answer, "memory.policy.toml"),
        "command": answer_command,
        "label": label,
    },
}


def follow_up(group, name, runs, server):
    """Its result, and the requests that it sent, in an order that does not depend on timing."""
    server.requests.clear()
    result = FOLLOW_UPS[group][name](runs)
    requests = sorted(server.requests, key=partial(json.dumps, sort_keys=True))
    return as_json({"result": result, "requests": requests})
