"""Where groups cannot stand for the samples, a replay must still do what the policy does."""

import asyncio
import json
import random

import pytest

from assay import Policy, Question, solve
from assay.core.files_read import FilesRead
from assay.data.sources import Source
from assay.evaluation.graders import choose_grader
from assay.jobs.estimate import Estimate
from assay.jobs.runner import JobPlan, PreparedJob, run_job
from assay.policy.document import Document, Setup, Stage
from assay.runtime.launch import Launch
from assay.solving.options import SolveOptions
from assay.testing import ScriptedModel
from assay.tuning.collect import Collector, collect
from assay.tuning.replay import Replayer

SCHEMA = {"type": "object", "properties": {name: {"type": "integer"} for name in "abc"}}
RECORD = dict.fromkeys("abc", 0)


async def replayed(question, texts, stage, **how):
    options, model = SolveOptions.of(memory="off", **how), ScriptedModel(texts, name="m")

    class Replaying(JobPlan):
        name = "tune"

        async def prepare(self, run, launch):
            collector = Collector(
                questions={"q": question},
                options=options,
                models=[model],
                samples=len(texts),
                named=[],
                grader=choose_grader("auto", [question], options, None),
                settings=launch.settings,
                files=FilesRead(),
            )

            async def script(job):
                pool = collector.collection((await collect(job, [collector], ["q"]))[0]).pool
                return await asyncio.to_thread(Replayer(pool.reordered(2)).play, [stage])

            return PreparedJob(Estimate(), script)

    return await run_job(Replaying(source=Source([question]), options=options), Launch.of({}))


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("sort", ["units", "records"])
async def test_a_replay_does_what_the_policy_does_live(sort, seed):
    chance = random.Random(seed)
    if sort == "units":
        texts = [f"Answer: {chance.choice(['5', '5 km', '5 miles', '6'])}" for _ in range(8)]
        question, how = Question("How far?", "5 km", kind="math"), {"kind": "math"}
        right = ("Answer: 5", "Answer: 5 km")
    else:
        texts = [json.dumps({it: chance.choice([0, 0, 1]) for it in "abc"}) for _ in range(8)]
        question, right = Question("Which?", RECORD, kind="general"), [json.dumps(RECORD)]
        how = {"schema": SCHEMA, "verifier": lambda text: sum(json.loads(text).values()) != 1}
    stage = Stage(
        models=("m",), samples=chance.randint(3, 8), lead=chance.randint(2, 3), answer_at=0
    )
    played = await replayed(question, texts, stage, **how)
    document = Document(
        stages=[stage], setup=Setup(tuned_with=["m"], kinds=[question.kind], temperature=0.8)
    )
    for row, order in enumerate([texts, texts[4:] + texts[:4]]):
        policy = Policy(document, "p", models=[ScriptedModel(order, name="m")])
        live = await solve(question.question, policy=policy, **how)
        assert live.usage.calls == played.spent[row, 0]
        assert (live.confidence or 0) == max(played.agreement[row], 0)
        assert (live.answer in right) == played.right[row]
