"""Notes on how a comparison was run, which a reader needs to weigh its figures."""

from collections.abc import Iterator

from assay.core.describe import count, one_line
from assay.core.model import distinct
from assay.data.question import content_of
from assay.evaluation.arms import SINGLE
from assay.evaluation.gold import JUDGE_FAILED
from assay.evaluation.runner import ComparisonRecord, ComparisonRules
from assay.jobs.job import Job


def causes(record: ComparisonRecord) -> Iterator[str]:
    """One for each arm's errors, and one for the grader's."""
    errors = {name: it.error for (_, name), it in record.trials.items() if it.failure == "error"}
    if failed := next((each for each in record.marks.values() if each.score is None), None):
        errors["the grader"] = failed.note
    for name, cause in sorted(errors.items()):
        yield f"An error in {name}: {' '.join(str(cause).split())[:300]}"


def cautions(job: Job, rules: ComparisonRules, record: ComparisonRecord) -> Iterator[str]:
    asked = len(rules.questions)
    yield from rules.leaks
    if job.halted:
        unmatched = " There are no matched baselines yet." if rules.baselines else ""
        done = len({key for key, _ in record.graded})
        yield f"It stopped early, with {done:,} of {asked:,} questions graded.{unmatched}"
    if repeated := asked - len(set(map(content_of, rules.questions.values()))):
        yield f"Rows that repeat a question ({repeated:,}) are averaged with it, and count once."
    unequal = {name: it.left_out for (_, name), it in record.trials.items() if it.left_out}
    for name, left_out in sorted(unequal.items()):
        yield (
            f"{name} did not pass on {' or '.join(left_out)}, as built-in strategies do. "
            "To ask on equal terms, use AttemptLog."
        )
    if ruled := sum(not each.doubt for each in record.rulings.values()):
        same = sum(each.score == 1 for each in record.rulings.values())
        yield (
            f"The judge decided {count(ruled, 'answer')} that the grader could not, and found "
            f"{same:,} right. A weak judge accepts wrong answers, so read some in the report."
        )
    if failed := [each.note for each in record.rulings.values() if each.doubt]:
        cause = one_line(failed[0].partition(JUDGE_FAILED)[2], 300)
        yield f"The judge failed on {count(len(failed), 'answer')}, left undecided: {cause}"
    if rules.options.tools and (
        alone := [it.name for it in record.arms if it.strategy == SINGLE and it.role == "given"]
    ):
        yield f"An arm that makes one call gets no tools: {', '.join(alone)}."
    check = rules.options.verifier
    if check is not None and all(it.hidden_check is check for it in rules.questions.values()):
        yield "The check that the arms could run also grades them. For another, use hidden_tests."
    if rules.memory == "separate":
        yield "What an arm learns links its answers, and the intervals take them as independent."
    if rules.grader.judge and any(each.prompt for each in record.arms):
        yield "The judge reads each question in the words of the first prompt, and may favour it."
    if rules.grader.judge:
        judge = job.run.options.resolve_model(rules.grader.judge.model)
        if any(distinct([judge, m]) == 1 for each in record.arms for m in each.models):
            yield (
                f"The judge, {judge.name}, is also a contestant, and may favour its own answers. "
                "Choose another with --grader judge:MODEL."
            )
        elif any(
            step.model == judge.name for it in record.trials.values() for step in it.outcome.history
        ) or (rules.options.judge or job.settings.judge) in (judge, judge.name):
            yield (
                f"The judge, {judge.name}, can also guide the strategies that it grades. "
                "Choose another with --grader judge:MODEL."
            )
