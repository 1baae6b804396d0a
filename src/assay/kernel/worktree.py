"""Give an agent a git worktree of its own, and keep it only if the agent changed something.

Its name and its fate are journaled. It is made when a tool first needs it, so replaying a finished
agent does not bring back a worktree that the user has merged and removed.
"""

import asyncio
import re
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from assay.core.log import logger
from assay.kernel.git import Repository, Worktree, branch
from assay.kernel.scope import Scope
from assay.kernel.step import journaled, tags_of


@asynccontextmanager
async def in_worktree(
    scope: Scope, label: str | None, job: str
) -> AsyncIterator[tuple[Scope, Callable[[], Awaitable[None]]]]:
    """Yields the scope to work in, and what makes its folder exist. `job` names the agent."""
    repository = await asyncio.to_thread(Repository.at, scope.workspace)

    async def choose() -> dict[str, Any]:
        words = "-".join(re.findall("[a-z0-9]+", (label or "").lower()))[:30].strip("-")
        return {"name": f"{words or 'agent'}-{secrets.token_hex(4)}", "base": repository.head}

    chosen = await journaled(scope, "worktree", [job, scope.place], choose, label)
    name, base = chosen["name"], chosen["base"]
    making: list[asyncio.Future[None]] = []

    unfinished = f"Unfinished work is in {repository.path(name)}."
    left = scope.run.replay.claim(scope.path, "log", unfinished)

    def check_still_there() -> None:
        if left.result and not making and not repository.path(name).exists():
            scope.run.warn_once(
                f"The worktree {repository.path(name)} has been removed, and with it work that "
                "its agent believes to be done. Start a new run to have that done again."
            )

    async def make() -> None:
        check_still_there()
        if not making:
            loop = asyncio.get_running_loop()
            making.append(loop.run_in_executor(None, repository.ensure, name, base))
        await asyncio.shield(making[0])

    async def conclude() -> dict[str, Any]:
        await asyncio.gather(*making, return_exceptions=True)
        kept = await asyncio.to_thread(repository.remove_if_untouched, name, base)
        return {"kept": kept, "path": str(repository.path(name)), "branch": branch(name)}

    def report(fate: dict[str, Any]) -> None:
        if fate["kept"]:
            worktree = Worktree(Path(fate["path"]), fate["branch"], label)
            logger.info("Kept the worktree %s, on the branch %s.", worktree.path, worktree.branch)
            scope.publish(Worktree, worktree)
            scope.run.worktrees.append(worktree)

    try:
        with scope.nested(workspace=repository.path(name) / repository.inner, place=name) as inner:
            yield inner, make
    except (Exception, asyncio.CancelledError):
        report(fate := await conclude())  # not journaled: a resume may go on working there
        if fate["kept"] and not left.result:
            scope.run.journal.add(left, "done", tags_of(scope), output=unfinished)
        raise

    async def finish() -> dict[str, Any]:
        check_still_there()
        return await conclude()

    report(await journaled(scope, "worktree", [name], finish, label))
