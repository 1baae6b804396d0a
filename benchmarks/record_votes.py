"""Extract orders with one call, a vote on whole records, and a vote field by field.

    python benchmarks/record_votes.py [--model provider:model] [--documents N] [--seed N] [--show]

One call is made at temperature 0. Both votes count the same five samples, and in both a tie goes
to the earlier sample. A field that the grader cannot decide counts as wrong. A list is one field,
for its length and order, besides those of its items.

The run has a fixed id, so with the same store it resumes, and then needs no model call. The
recorded replies are counted and graded afresh each time.
"""

import argparse
import asyncio
import random
from collections import Counter
from dataclasses import dataclass, replace
from statistics import fmean, quantiles

from order_documents import Order, documents
from vote_rules import auroc

from assay import Arm, compare
from assay.answers.choose import type_for
from assay.answers.record.shape import in_any_item
from assay.core.task import TaskOptions
from assay.evaluation.statistics import interval
from assay.runtime.settings import Settings
from assay.store.database import open_database
from assay.store.runs import RunHeader, has_run, open_run
from assay.strategies.single import single
from assay.strategies.vote import vote

MODEL = "local:HuggingFaceTB/SmolLM3-3B"
DOCUMENTS, SEED, SAMPLES, RESAMPLES = 42, 1, 5, 10_000
ONE, WHOLE, FIELDS = "one call", "whole-record vote", "field vote"
RECORDS = type_for(TaskOptions.of(schema=Order), "", {})


@dataclass(frozen=True)
class Answer:
    """One document's record, and whether each field of the gold record is right in it."""

    text: str
    fields: dict[str, bool | None]
    tokens: tuple[int, int]

    @property
    def share(self):
        return fmean(map(bool, self.fields.values()))

    @property
    def right(self):
        return all(self.fields.values())


def opened(run_id):
    """The id, once the store has a run with it. `compare` resumes a run, but cannot name one."""
    with open_database(Settings().with_environment().store) as database:
        if not has_run(database, run_id):
            header = RunHeader(id=run_id, meta={"name": "compare"}, limits={})
            open_run(database, header, resume=False)
    return run_id


async def compared(golds, model, run_id):
    """The comparison, and each vote's outcome, whose confidences a comparison does not keep."""
    votes = {}

    async def greedy(task):
        return await single(replace(task, temperature=0))

    async def voting(task):
        votes[task.question] = await vote(task, n=SAMPLES, stop="fixed")
        return votes[task.question]

    comparison = await compare(
        [{"question": text, "answer": gold} for text, gold in golds.items()],
        [Arm(greedy, name="single"), Arm(voting, name=f"vote:n={SAMPLES},stop=fixed")],
        schema=Order,
        grader="fields",
        baselines=False,
        models=model,
        instructions="/no_think",
        max_tokens=300,
        seed=0,
        resume_run_id=opened(run_id),
    )
    if comparison.stopped or any(each.errors or each.cut_off for each in comparison.arms):
        raise SystemExit(f"{comparison}\n\nSome answers are missing. Run it again to go on.")
    return comparison, votes


async def answers_in(comparison, votes):
    """By method, an answer for each document."""
    one, five = ((it.usage.input_tokens, it.usage.output_tokens) for it in comparison.arms)
    found = {ONE: [], WHOLE: [], FIELDS: []}
    for each in comparison.questions:
        alone, merged = each.answers
        commonest = votes[each.question].details["clusters"][0]["answer"]
        graded = await RECORDS.grade(commonest, each.gold)
        found[ONE].append(Answer(alone.answer, alone.fields, one))
        found[WHOLE].append(Answer(commonest, graded.fields, five))
        found[FIELDS].append(Answer(merged.answer, merged.fields, five))
    return found


def rated(outcome, answer):
    """How many of a record's fields have each confidence and are right, or wrong."""
    graded = ((share, answer.fields.get(path, False)) for path, share in outcome.fields.items())
    return Counter((share, bool(right)) for share, right in graded)


def estimate(values, least):
    low, high = interval(values, least, 1)
    sign = "+" if least else ""
    return f"{fmean(values):{sign}.1%} ({low:{sign}.1%} to {high:{sign}.1%})"


def print_scores(answers):
    print(f"{'':18} {'records right':30} {'fields right':24} undecided  tokens in, out")
    for name, own in answers.items():
        right, shares = [float(it.right) for it in own], [it.share for it in own]
        undecided = sum(list(it.fields.values()).count(None) for it in own)
        print(
            f"{name:18} {sum(right):3.0f}, {estimate(right, 0):25} {estimate(shares, 0):24} "
            f"{undecided:9}  {own[0].tokens[0]:,}, {own[0].tokens[1]:,}"
        )
    for name, baseline in ((FIELDS, ONE), (FIELDS, WHOLE), (WHOLE, ONE)):
        pairs = list(zip(answers[name], answers[baseline], strict=True))
        records = [new.right - old.right for new, old in pairs]
        shares = [new.share - old.share for new, old in pairs]
        print(
            f"\n{name} less {baseline}\n"
            f"  records {estimate(records, -1)}: {records.count(1)} fixed, "
            f"{records.count(-1)} broken\n"
            f"  fields  {estimate(shares, -1)}: more right in {sum(it > 0 for it in shares)} "
            f"documents, fewer in {sum(it < 0 for it in shares)}"
        )
    print("\nFields that are not right")
    for name, own in answers.items():
        wrong = Counter(in_any_item(p) for it in own for p, right in it.fields.items() if not right)
        print(f"  {name}: {', '.join(f'{path} {n}' for path, n in wrong.most_common())}")


def print_confidence(by_document):
    def has_both(counts):
        return len({right for _, right in counts}) == 2

    counts, chance = sum(by_document, Counter()), random.Random(0)
    wrong = sum(n for (_, right), n in counts.items() if not right)
    print(f"\nOf the field vote's {counts.total()} fields, {wrong} are wrong.")
    for level in sorted({level for level, _ in counts}, reverse=True):
        print(
            f"  confidence {level:.2f}: {counts[level, True]} right, {counts[level, False]} wrong"
        )
    if has_both(counts):
        drawn = (chance.choices(by_document, k=len(by_document)) for _ in range(RESAMPLES))
        pooled = (sum(each, Counter()) for each in drawn)
        low, *_, high = quantiles(map(auroc, filter(has_both, pooled)), n=40)
        print(f"AUROC {auroc(counts):.3f} ({low:.3f} to {high:.3f}, bootstrap over documents)")


def print_mistakes(comparison, answers, votes):
    for at, each in enumerate(comparison.questions):
        if all(own[at].right for own in answers.values()):
            continue
        print(f"Document {at + 1}\n{each.question}\n  gold: {each.gold}")
        for name, own in answers.items():
            wrong = [path for path, right in own[at].fields.items() if not right]
            print(f"  {name}: {own[at].text}\n    not right: {', '.join(wrong) or 'none'}")
        doubted = {path: it for path, it in votes[each.question].fields.items() if it < 1}
        print(f"  confidence under 1: {doubted}\n")


async def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", default=MODEL)
    parser.add_argument("--documents", type=int, default=DOCUMENTS)
    parser.add_argument("--seed", type=int, default=SEED, help="of the documents")
    parser.add_argument("--show", action="store_true", help="print the documents with mistakes")
    given = parser.parse_args()

    golds = {text: it.model_dump_json() for text, it in documents(given.documents, given.seed)}
    comparison, votes = await compared(golds, given.model, f"record-votes-{given.seed}")
    answers = await answers_in(comparison, votes)
    if given.show:
        print_mistakes(comparison, answers, votes)
    print(f"{len(golds)} documents, {given.model}, run {comparison.run_id}, 95% intervals\n")
    print_scores(answers)
    print_confidence(list(map(rated, map(votes.get, golds), answers[FIELDS])))


if __name__ == "__main__":
    asyncio.run(main())
