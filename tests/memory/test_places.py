"""The notes of a file that is added again."""

from pathlib import Path

import pytest

from assay import Memory, UsageError

RULE = "Returns are free for 30 days."


async def notes():
    return sorted((it.text, *(p.file for p in it.places)) for it in await Memory().entries())


async def test_adding_a_changed_file_replaces_its_passages(location, caplog):
    for folder in "ab":
        Path(folder).mkdir()
        Path(folder, "rules.md").write_text(RULE)
    await Memory().add([Path("a"), Path("b"), "A note of its own."])
    (first := Path("a/rules.md").absolute()).write_text("Returns cost 5 euros.")
    await Memory().add(first)
    own, changed = ("A note of its own.",), ("Returns cost 5 euros.", str(first))
    assert await notes() == [own, (RULE, "b/rules.md"), changed]
    Path("b/rules.md").write_text("Returns are over.")
    await Memory().add(Path("b"))
    assert not await Memory().search("free for 30 days")
    Path("b/rules.md").rename("b/other.md")
    await Memory().add(Path("b"))
    assert "no longer has" in caplog.text
    await Memory().forget(Path("b/rules.md"), Path("b/other.md"))
    assert await notes() == [own, changed]
    with pytest.raises(UsageError, match="no notes from"):
        await Memory().forget(Path("b/rules.md"))


async def test_a_file_is_still_known_when_its_project_has_moved(monkeypatch):
    top = Path.cwd()
    Path("old").mkdir()
    monkeypatch.chdir("old")
    Path("rules.md").write_text(RULE)
    await Memory().add(Path("rules.md"))
    monkeypatch.chdir((top / "old").rename(top / "new"))
    Path("rules.md").write_text("Returns are over.")
    await Memory().add(Path("rules.md"))
    assert await notes() == [("Returns are over.", "rules.md")]


async def test_a_note_with_no_file_on_record_is_adopted_or_warned_of(caplog):
    _, stale = await Memory().add([{"title": "rules", "text": it} for it in (RULE, "Old rule.")])
    Path("rules.md").write_text(RULE)
    await Memory().add(Path("rules.md"))
    assert await notes() == [("Old rule.",), (RULE, "rules.md")]
    assert f"assay memory forget {stale}" in caplog.text
