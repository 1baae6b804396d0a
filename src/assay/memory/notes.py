"""Users' notes and documents, as entries."""

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from assay.core.arguments import require_text
from assay.core.digest import digest_of
from assay.core.errors import UsageError
from assay.core.keys import masked
from assay.core.prompt import Prompt
from assay.kernel.agent import agent
from assay.memory.entries import FilePlace, Note

TRIPLES = Prompt(
    "memory.triples",
    """{note}

List the main facts in the text above, at most 10, each as a subject, a relation and an object. \
Write names in full, as the text has them.""",
)

PASSAGE_CHARS = 3000
TITLE_CHARS = 500
_BREAKS = (r"\n(?=#+ )", r"\n\s*\n", r"\n|[.!?] |[。！？]", r"\s")


# One fact in a note. A docstring here would be sent to the model.
class _Triple(BaseModel):
    subject: str
    relation: str
    object: str


# The facts in a note. A docstring here would be sent to the model.
class _Facts(BaseModel):
    triples: list[_Triple]


def notes_from(given: Iterable[Any], place: FilePlace | None = None) -> list[Note]:
    """A note's id follows from its words, so adding it twice adds it once."""
    found = {}
    for number, each in enumerate(given, 1):
        if isinstance(each, Path):  # it is read apart, and keeps the others' numbers right
            continue
        fields = {"text": each} if isinstance(each, str) else each
        if not isinstance(fields, Mapping) or "text" not in fields:
            raise UsageError(f'Note {number} should look like {{"title": "...", "text": "..."}}.')
        title, text = fields.get("title") or "", fields["text"]
        require_text(f"The text of note {number}", text)
        require_text(f"The title of note {number}", title, empty=True)
        if len(title) > TITLE_CHARS:
            raise UsageError(f"The title of note {number} is over {TITLE_CHARS} characters.")
        title = masked(title.strip())
        for passage in passages(masked(text.replace("\r\n", "\n"))):
            id, places = digest_of(title, passage)[:16], (place,) if place else ()
            found[id] = Note(id=id, title=title, text=passage, places=places)
    return list(found.values())


def passages(text: str) -> Iterator[str]:
    """A long text in parts that fit a prompt, cut at a heading, a paragraph or a sentence."""
    start = 0
    while start < len(text):
        end = start + PASSAGE_CHARS
        if end < len(text):
            late = start + PASSAGE_CHARS // 4
            cuts = ([*re.compile(each).finditer(text, late, end)] for each in _BREAKS)
            end = next((found[-1].end() for found in cuts if found), end)
        if passage := text[start:end].strip():
            yield passage
        start = end


async def with_triples(note: Note) -> Note:
    """One call, which links the note by names that have no capitals to mark them."""
    prompt = TRIPLES.render({}, note=f"{note.title}\n{note.text}")
    facts = await agent(prompt, schema=_Facts, label="triples", max_attempts=1)
    triples = [(each.subject, each.relation, each.object) for each in facts.triples]
    return note.model_copy(update={"triples": triples})
