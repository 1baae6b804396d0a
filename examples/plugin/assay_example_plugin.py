"""A plug-in that adds two strategies, a grader and a provider. See pyproject.toml beside it."""

from assay import (
    AttemptLog,
    Model,
    Outcome,
    Price,
    Prompt,
    Question,
    Reply,
    Request,
    StrategySpec,
    Task,
    Tokens,
    agent,
)

AGAIN = Prompt(
    "recheck.again", "{question}\n\nA first answer:\n{answer}\n\nCheck it, and answer again."
)


async def plain(task: Task) -> str:
    """ask the bare question."""
    return await agent(task.question, model=task.models[0], instructions=task.instructions)


async def recheck(task: Task, *, times: int = 1) -> Outcome:
    with AttemptLog(task) as attempts:
        await attempts.answer()
        for _ in range(times if attempts.answers else 0):
            await attempts.answer(attempts.render(AGAIN, answer=attempts.answers[-1].text))
    return attempts.outcome(attempts.answers[-1] if attempts.answers else None)


RECHECK = StrategySpec(
    recheck,
    does="answer, then check the answer and give it again.",
    adds="nothing from outside.",
    costs="one call, and one more for each check.",
    calls=lambda task, times: (1 + times, 1 + times),
    prompts=(AGAIN,),
)


def contains(answer: str, question: Question) -> bool:
    return str(question.answer).casefold() in answer.casefold()


class CannedModel(Model):
    """`canned:TEXT` always answers TEXT. A real provider would send the request here."""

    pricing = Price(0, 0)

    def __init__(self, name: str) -> None:
        self.name = self.text = name

    async def complete(self, request: Request) -> Reply:
        return Reply(f"Answer: {self.text}", Tokens(len(request.prompt.split()), 2))
