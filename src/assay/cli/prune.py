"""`assay runs prune`."""

import gc
import re
import signal
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import click

from assay.cli.terminal import show, tell
from assay.core.describe import count, one_line
from assay.core.errors import StoreError

if TYPE_CHECKING:
    from assay.store.database import Database
    from assay.store.pruning import OldRun, PrunePlan

T = TypeVar("T")

_SECONDS = {"s": 1, "h": 3600, "d": 86_400, "w": 7 * 86_400}
_SHOWN = 20


def _age(text: str) -> float:
    if not (found := re.fullmatch(r"(\d{1,9}(?:\.\d+)?)([shdw])", text.strip().lower())):
        raise click.BadParameter(
            f"{text!r} is no age. Write a number and s, h, d or w for seconds, hours, days or "
            "weeks, as in 30d."
        )
    return float(found[1]) * _SECONDS[found[2]]


@click.command()
@click.option(
    "--older-than",
    type=_age,
    required=True,
    metavar="AGE",
    help="The time since a run was last used, as in 30d, 12h or 8w.",
)
@click.option("--yes", is_flag=True, help="Delete without asking.")
def prune(older_than: float, yes: bool) -> None:
    """Delete the runs that have not been used for a while, and give their disk space back.

    It keeps memory, running and tagged runs, tunings that certified a policy, and whatever has
    labels or feedback. Without --yes it asks first, or with no terminal only says what it would do.
    """
    from assay.recipes.config import load_config
    from assay.store.database import located
    from assay.store.pruning import plan_prune

    store, cutoff = located(load_config().store), time.time() - older_than
    if "://" not in store and not Path(store).exists():
        tell(f"There is no store at {store}, so there is nothing to prune.")
        return
    plan = _with_room(store, lambda database: plan_prune(database, cutoff), writes=False)
    _show_plan(plan)
    if yes or (plan.doomed and sys.stdin.isatty() and click.confirm("Delete them?", err=True)):
        _carry_out(store, plan)
    elif plan.doomed:
        tell("Nothing was deleted. To delete them without being asked, add --yes.")


def _show_plan(plan: "PrunePlan") -> None:
    kept = [each for each in plan.old if each.kept_because]
    show(f"To delete: {_counted(plan.doomed)}")
    _list(plan.doomed)
    if kept:
        show(f"To keep, though as old: {_counted(kept)}")
        _list(kept)
    if len(kept) > _SHOWN:
        reasons = Counter(each.kept_because for each in kept).most_common()
        show("  In all: " + "; ".join(f"{number:,} {reason}" for reason, number in reasons))
    show(f"To keep, as used since then: {count(plan.newer, 'run')}")


def _list(runs: list["OldRun"]) -> None:
    for run in runs[:_SHOWN]:
        what = one_line(": ".join(filter(None, [run.name, run.description])), 40)
        why = f"  ({run.kept_because})" if run.kept_because else ""
        show(f"  {run.id}  {datetime.fromtimestamp(run.last_used):%Y-%m-%d}  {what}{why}")
    if len(runs) > _SHOWN:
        show(f"  and {len(runs) - _SHOWN:,} more")


def _counted(runs: list["OldRun"]) -> str:
    members = sum(each.members for each in runs)
    return count(len(runs), "run") + (f", with {members:,} more inside" if members else "")


def _carry_out(store: str, plan: "PrunePlan") -> None:
    from assay.store import pruning
    from assay.workspaces.scratch import remove_folder
    from assay.workspaces.snapshot import snapshot_folder

    before, gone = _size_of(store), dict[str, "OldRun"]()
    for_good: list[OldRun] = []

    def delete(database: "Database") -> bool:
        left = [each for each in plan.doomed if each.id not in gone]
        for run in pruning.prune(database, left, plan.cutoff):
            gone[run.id] = run
            if database.name == store or not database.path:  # a copy's deletions do not count yet
                for_good.append(run)
                remove_folder(snapshot_folder(store, run.id))
        return pruning.give_room_back(database)

    try:
        is_returned = _with_room(store, delete, writes=True)
    except StoreError:
        if for_good:
            tell(f"Deleted {_counted(for_good)}, and the store will reuse their room.")
        raise
    for run_id in gone:
        remove_folder(snapshot_folder(store, run_id))
    sizes = f"The store took {before / 1e6:,.1f} MB, and now takes {_size_of(store) / 1e6:,.1f} MB."
    tell(f"Deleted {_counted([*gone.values()])}. {sizes}")
    if left := len(plan.doomed) - len(gone):
        tell(f"Left alone, as used, labelled or deleted in the meantime: {count(left, 'run')}.")
    if not is_returned:
        tell(
            "PostgreSQL will reuse the rest of the room. To have it back, prune again when no run "
            "is going and its disk has room for a copy of what is left."
        )


def _with_room(store: str, work: Callable[["Database"], T], writes: bool) -> T:
    """Do the work on the store, or if its disk is too full for that, on a copy elsewhere."""
    from assay.store.database import open_database
    from assay.store.full_disk import NoRoom, copy_elsewhere

    try:
        with open_database(store) as database:
            return work(database)
    except NoRoom as error:
        if "://" in store:
            raise click.UsageError(
                f"PostgreSQL has no room even to delete ({error.cause}). Free some on its disk."
            ) from None
    gc.collect()  # a connection that closed later would take the store's lock with it
    with ExitStack() as writing_back, copy_elsewhere(Path(store), write_back=writes) as copy:
        if writes:
            tell(f"The store's disk is full, so the work is done on a copy in {copy.parent}.")
        with open_database(str(copy)) as database:
            result = work(database)
        writing_back.enter_context(_uninterrupted())
    return result


@contextmanager
def _uninterrupted() -> Iterator[None]:
    numbers = signal.SIGINT, signal.SIGTERM, signal.SIGHUP
    handlers = {each: signal.signal(each, signal.SIG_IGN) for each in numbers}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


def _size_of(store: str) -> int:
    from assay.store.database import open_database
    from assay.store.full_disk import size_of_file
    from assay.store.shrinking import size_of_tables

    if "://" not in store:
        return size_of_file(Path(store))
    with open_database(store) as database, database.transaction(migrate=False) as connection:
        return size_of_tables(connection)
