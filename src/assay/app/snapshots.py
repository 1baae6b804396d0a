"""A policy's memory: an export, restored into a namespace that nothing can write to."""

import io
import tempfile
from pathlib import Path

from assay.app.memory import SNAPSHOTS, Memory
from assay.app.settings import Settings
from assay.core.digest import digest_of
from assay.memory import archive
from assay.store.space import open_space


async def exported(memory: Memory) -> str:
    """Empty if the memory has no entries."""
    with tempfile.TemporaryDirectory() as folder:
        entries = await memory.export_to(path := Path(folder, "memory.jsonl"))
        return path.read_text(encoding="utf-8") if entries else ""


def digest_of_export(export: str) -> str:
    return digest_of(export.replace("\r\n", "\n").strip())


def restored(export: str, settings: Settings, like: Memory | None) -> Memory:
    """It has the embedder of `like`, or else that of the settings."""
    embedder = (like._embedder or "none") if like else settings.embedder
    memory = Memory(SNAPSHOTS + digest_of_export(export), embedder=embedder, store=settings.store)
    with open_space(memory._database, memory.namespace, write=True) as space:
        if not space.size:
            archive.merge(space, archive.read(io.StringIO(export), "The policy's memory"))
    return memory
