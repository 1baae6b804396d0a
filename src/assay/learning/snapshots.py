"""A policy's memory: an export, restored into a namespace that nothing can write to."""

import io
import tempfile
from pathlib import Path

from assay.learning.memory import SNAPSHOTS, Memory
from assay.memory import archive
from assay.policy.document import digest_of_export
from assay.runtime.settings import Settings
from assay.store.namespace import open_namespace


async def exported(memory: Memory) -> str:
    """Empty if the memory has no entries."""
    with tempfile.TemporaryDirectory() as folder:
        entries = await memory.export_to(path := Path(folder, "memory.jsonl"))
        return path.read_text(encoding="utf-8") if entries else ""


def restored(export: str, settings: Settings, like: Memory | None) -> Memory:
    """It has the embedder of `like`, or else that of the settings."""
    embedder = (like._embedder or "none") if like else settings.embedder
    memory = Memory(SNAPSHOTS + digest_of_export(export), embedder=embedder, store=settings.store)
    with open_namespace(memory._database, memory.namespace, write=True) as opened:
        if not opened.size:
            archive.merge(opened, archive.read(io.StringIO(export), "The policy's memory"))
    return memory
