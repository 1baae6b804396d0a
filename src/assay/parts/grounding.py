"""Grounded answers: one stands only if a quotation from the sources is found to support it.

The check is a call of its own after the answer, so it serves every strategy and type of answer.
"""

import asyncio
import re
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from assay.answers.choose import answer_type, without_key
from assay.answers.short import ShortAnswer
from assay.answers.short.values import Absent
from assay.core.attached import AttachedFile
from assay.core.describe import one_line
from assay.core.file_facts import text_of
from assay.core.generation import Generation
from assay.core.passage import Passage
from assay.core.pdf import pdf_pages
from assay.core.prompt import Prompt, headed
from assay.core.task import Attempt, Outcome, Task, Verdict
from assay.kernel.agent import agent
from assay.kernel.context import log
from assay.kernel.scope import current_scope
from assay.parts.attempt_log import AttemptLog
from assay.parts.claims import SHORT_WORDS, new_figures, new_names
from assay.parts.quotations import in_marks, located, size_of

SUPPORT = Prompt(
    "grounded.check",
    """{notes}

{question}

A proposed answer: {answer}

Check it against the text above. On a line that starts with "Quote:", copy the sentence that bears \
on it most, word for word. Then ask whether that sentence answers this exact question, with the \
same names, dates and conditions, and end with "Supported: yes" or "Supported: no".""",
    since=2,
)
NO_ANSWER = "Not stated in the sources."
UNSUPPORTED = ("no_sources", "not_stated", "unsupported")  # the reasons to stop that mean so

# To the end of the line, or of a later one where its opening quotation mark is closed.
_QUOTE = re.compile(
    r"(?im)^[\s*#>\d.)-]*(?:quotes?|引用|引文)[\s*]*[:：][\s*]*"
    r"((?:\"[^\"]*\"|“[^“”]*”|「[^「」]*」).*|.+)"
)
_RULING = re.compile(r"(?i)(?:supported|支持)[\s*]*[:：][\s*\"]*(\w+)")
_DECLINES = re.compile(
    r"(?i)(?:\A|\banswer\W+)\W*(?:not stated|未提及|未说明)\b"
    r"|\A[^.\n。]*(?:\b(?:does|do)(?: not|n't) (?:say|mention|specify|state"
    r"|(?:give|provide|contain) (?:any |this |that |the )?(?:information|answer))"
    r"|\bI (?:could|can|did)(?: ?not|n?'t) find|没有(?:提到|提及|说明))"
)


@dataclass(frozen=True)
class Support:
    """The passages that support an answer, or else `why` none does.

    `denied` has those that were quoted against it. `stop_reason` is that of an outcome without any.
    """

    sources: tuple[Passage, ...] = ()
    why: str = ""
    stop_reason: str = "unsupported"
    denied: tuple[Passage, ...] = ()


async def grounded(task: Task, strategy: Callable[[Task], Awaitable[Outcome]]) -> Outcome:
    """The strategy's outcome with its sources, or an abstention. With none to read, no call."""
    if not task.grounded:
        return await strategy(task)
    if not (passages := await passages_of(task)):
        return abstention(Outcome(answer=""), NO_SOURCES)
    outcome = await strategy(task)
    samples = [each for each in outcome.history if each.action == "sample" and not each.error]
    declined = sum(declines(task, each.text) for each in samples)
    if declines(task, outcome.answer) or 2 * declined > len(samples):
        return abstention(outcome, NOT_STATED)
    if outcome.status in ("failed", "abstained"):
        return outcome
    with AttemptLog(task) as attempts:
        support = await support_for(attempts, outcome.answer, passages)
    if attempts.stop_reason:
        support = Support(why="It could not be checked.", stop_reason=attempts.stop_reason)
    outcome = replace(outcome, history=outcome.history + attempts.history)
    if not support.sources:
        return abstention(outcome, support)
    share = 1 - declined / max(len(samples), 1)  # a refusal has no vote, but it is a doubt
    confidence = outcome.confidence and min(outcome.confidence, share)
    return replace(outcome, sources=list(support.sources), confidence=confidence)


NO_SOURCES = Support(why="No note was recalled, and no text was given.", stop_reason="no_sources")
NOT_STATED = Support(why="The model found no answer in the sources.", stop_reason="not_stated")


def abstention(outcome: Outcome, support: Support) -> Outcome:
    """The answer that had no support is kept only in the details, where it passes for none."""
    log(f"Abstaining. {support.why}")
    about = {"unsupported": {"answer": outcome.answer or None, "why": support.why}}
    return Outcome(
        answer=NO_ANSWER,
        status="abstained",
        stop_reason=outcome.stop_reason if _was_cut_short(outcome) else support.stop_reason,
        history=outcome.history,
        details=outcome.details | about,
    )


def _was_cut_short(outcome: Outcome) -> bool:
    return outcome.stop_reason in ("budget", "provider_error")


async def grounded_sample(attempts: AttemptLog, draw: Awaitable[Attempt | None]) -> Attempt | None:
    """A policy checks each sample, so that its promise is measured on what it will really give."""
    task, made = attempts.task, await draw
    if not task.grounded or made is None or (made.verdict is not None and not made.verdict):
        return made
    checking = AttemptLog(task)
    support = (
        NOT_STATED
        if declines(task, made.text)
        else await support_for(checking, made.text, await passages_of(task))
    )
    attempts.failure = checking.failure or attempts.failure
    if support.sources:
        return attempts.amend(made, sources=support.sources)
    return attempts.amend(made, verdict=Verdict(False, support.why))


async def passages_of(task: Task) -> list[Passage]:
    """The recalled notes, the row's own passages, and the text of the files."""
    for file in (each for each in task.files if each.facts.unread):
        current_scope("grounded").run.warn_once(
            f"A quotation cannot be checked against a picture or a scan, as in {file.name}."
        )
    columns = (Passage(text=text, title=name) for name, text in task._own.passages.items())
    pages = await asyncio.to_thread(lambda: [it for each in task.files for it in _pages(each)])
    return [*task.recalled.passages, *columns, *pages]


def _pages(file: AttachedFile) -> Iterator[Passage]:
    if file.facts.kind == "text":
        yield Passage(text=text_of(file.read()) or "", file=file.name)
    for number, page in enumerate(pdf_pages(file.read()) if file.facts.kind == "pdf" else (), 1):
        if page.text:
            yield Passage(text=page.text, file=file.name, page=number)


def declines(task: Task, reply: str) -> bool:
    """Whether a reply says that the sources have no answer."""
    if (task.labels or task.schema) and answer_type(task).read(reply).found == "value":
        return False
    reading = ShortAnswer(task.question, "general").read(reply)
    is_absent = reading.value == Absent("unanswerable")
    return is_absent or reading.found == "nothing" or bool(_DECLINES.search(reply))


async def support_for(
    attempts: AttemptLog, answer: str, passages: Sequence[Passage], label: str = "grounding"
) -> Support:
    """One call for a quotation and a ruling. What can be checked without trusting it then is."""
    if not passages:
        return NO_SOURCES
    task, model = attempts.task, attempts.task.models[0]
    notes = (
        headed(f"A note ({it.title})" if it.title else "A note", it.text)
        for it in task.recalled.passages
    )
    prompt = attempts.render(SUPPORT, notes="\n\n".join(notes), answer=answer)
    asking = agent(prompt, model=model, label=label, **task.given(Generation))
    lost = attempts.lost_requests
    if (reply := await attempts.trying(asking, model, "grounding")) is None:
        reason = "provider_error" if attempts.lost_requests > lost else "unsupported"
        return Support(why=f"It could not be checked: {attempts.failure}", stop_reason=reason)
    attempts.history.append(Attempt(model=model.name, text=reply.strip(), action="grounding"))
    return await asyncio.to_thread(weigh, task, answer, reply, passages)


def weigh(task: Task, answer: str, reply: str, passages: Sequence[Passage]) -> Support:
    """What the `reply` of the check shows. With no "Quote:" line, all of it must be a quotation."""
    rulings = _RULING.findall(reply)
    lines = [_RULING.sub("", each) for each in _QUOTE.findall(reply) or [reply]]
    unwrapped = (each.replace("\n", " ") for each in lines)
    marked = [it for each in unwrapped for it in in_marks(each) or [each]]  # without any remark
    found = (located("\n\n".join(each), passages) for each in (lines, marked))
    sources = tuple(next(filter(None, found), ()))
    if not sources:
        return Support(why="The check gave no quotation that is in the sources.")
    if rulings[-1].lower() not in ("yes", "是") if rulings else _QUOTE.search(reply):
        return Support(why="The nearest quotation does not support the answer.", denied=sources)
    asked = Passage(text=task.question)
    for each in () if task.schema or task.kind == "code" else in_marks(answer):
        if size_of(each) > SHORT_WORDS and not located(each, [*passages, asked]):
            return Support(why=f"The answer quotes {one_line(each, 80)!r}, which no source says.")
    if additions := _additions(task, answer, sources):
        listed = one_line(", ".join(dict.fromkeys(additions)), 80)
        return Support(why=f"The answer has {listed}, which the quoted source does not.")
    return Support(sources)


def _additions(task: Task, answer: str, sources: Sequence[Passage]) -> list[str]:
    """Its figures and names that neither the question nor the sources have.

    Mathematics makes new numbers, and a label or a program has words of its own.
    """
    if task.labels or task.kind in ("math", "code"):
        return []
    question = task.question
    for each in task._own.passages.values():
        question = question.replace(each, "")
    quoted = [question, *(f"{it.title}\n{it.place}\n{it.quote}" for it in sources)]
    passages = [each.text for each in sources]
    if task.schema:
        return new_figures(re.sub(r'"[^"]*"\s*:', "", answer), [*quoted, *passages], [])
    texts = [*quoted, *passages]
    new = new_figures(answer, quoted, passages) + new_names(answer, question, texts)
    if short := without_key(answer_type(task)).read(answer).short:
        new += new_figures(short, quoted, []) + new_names(short, question, texts)
    return new
