import subprocess
from pathlib import Path

import pytest

import assay
from assay import ToolCall, Workflow, agent, parallel
from assay.testing import ScriptedModel
from assay.tools import read_file, write_file


def git(*arguments, folder="repo"):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    command = ["git", "-C", folder, *identity, *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


@pytest.fixture(autouse=True)
def repo(store):
    Path("repo/src").mkdir(parents=True)
    Path("repo/src/a.txt").write_text("old")
    Path("repo/.gitignore").write_text("*.log\n")
    git("init", "-q")
    git("add", ".")
    git("commit", "-qm", "Start")


def branches():
    return git("branch", "--list", "assay/*", "--format=%(refname:short)").split()


def writer(request):
    """Writes its prompt to the file that the prompt names, or only reads."""
    if len(request.messages) > 1:
        return request.prompt
    if request.prompt == "read":
        return ToolCall("read_file", {"path": "src/a.txt"})
    return ToolCall("write_file", {"path": request.prompt.split()[0], "content": request.prompt})


def isolated(prompt, **options):
    options = {"tools": [read_file, write_file], "label": "fix it", **options}
    return agent(prompt, isolation="worktree", **options)


def running(script, model=writer, **options):
    return Workflow(script, model=ScriptedModel(model), workspace="repo", **options)


async def test_ten_agents_with_one_label_each_get_their_own():
    prompts = [f"src/a.txt {number}" if number % 2 else "read" for number in range(10)]

    async def script():
        await parallel(lambda p=p: isolated(p) for p in prompts)
        return assay.worktrees("fix it")

    kept = await (run := running(script)).run()
    assert [(each.path / "src/a.txt").read_text() for each in kept] == prompts[1::2]
    assert set(run.worktrees) == set(kept)
    assert sorted(each.branch for each in kept) == branches()
    assert len(git("worktree", "list").splitlines()) == 6
    assert (git("status", "--porcelain"), Path("repo/src/a.txt").read_text()) == ("", "old")


async def test_a_commit_or_an_ignored_file_is_work_to_keep():
    def commit() -> str:
        return git("commit", "--allow-empty", "-m", "Mine", folder=assay.workspace())

    committing = ScriptedModel([ToolCall("commit"), "done"])

    async def script():
        await isolated("out.log")
        await isolated("q", tools=[commit], model=committing)

    await (run := running(script)).run()
    assert len(run.worktrees) == len(branches()) == 2


async def test_a_resume_goes_on_in_the_same_worktree_and_revives_no_removed_one():
    calls = [
        ToolCall("write_file", {"path": "b.txt", "content": "new"}),
        assay.ProviderError("down"),
        ToolCall("read_file", {"path": "b.txt"}),
    ]
    run = running(lambda: isolated("q"), lambda request: calls.pop(0) if calls else request.prompt)
    with pytest.raises(assay.ProviderError):
        await run.run()
    (kept,) = run.worktrees
    assert await run.run() == "new"
    assert run.worktrees == [kept]

    git("worktree", "remove", "--force", str(kept.path))
    assert await run.run() == "new"
    assert not kept.path.exists()


async def test_a_resume_warns_if_unfinished_work_was_removed(caplog):
    write = ToolCall("write_file", {"path": "b.txt", "content": "new"})
    run = running(lambda: isolated("q"), [write, assay.ProviderError("down"), "done"])
    with pytest.raises(assay.ProviderError):
        await run.run()
    git("worktree", "remove", "--force", str(run.worktrees[0].path))
    await run.run()
    assert "has been removed" in caplog.text


async def test_a_workspace_below_the_top_is_the_same_folder_in_the_worktree():
    await (run := running(lambda: isolated("a.txt", workspace="src"))).run()
    assert (run.worktrees[0].path / "src/a.txt").read_text() == "a.txt"


async def test_no_repository_is_an_error_before_any_request():
    model = ScriptedModel("done")
    with pytest.raises(assay.UsageError, match="needs a git repository with a commit"):
        await Workflow(lambda: isolated("q"), model=model).run()
    assert not model.requests
