"""`assay worker`."""

import click

from assay.cli.jobs import require_temporal
from assay.cli.terminal import tell


@click.command()
@click.option("--temporal", "address", metavar="ADDRESS", help="Default: localhost:7233.")
def worker(address: str | None) -> None:
    """Answer the questions of each `batch` and `compare` that is run with --temporal.

    ASSAY_STORE has to lead to their store. ASSAY_CONCURRENCY sets how many it answers at once.
    """
    import asyncio
    import logging
    import signal

    require_temporal("assay worker")
    from assay.cluster.worker import work
    from assay.recipes.config import load_config
    from assay.recipes.workers import WorkerRecipe

    config = load_config()
    logging.getLogger("temporalio").setLevel(logging.ERROR)  # it repeats our warnings, at length

    async def main() -> None:
        stop, loop = asyncio.Event(), asyncio.get_running_loop()

        def on_signal(number: int) -> None:
            tell("Stopping, once the questions under way are done or handed back.")
            stop.set()
            signal.signal(number, signal.SIG_DFL)

        for number in (signal.SIGINT, signal.SIGTERM):
            loop.add_signal_handler(number, on_signal, number)
        await work(
            address,
            config,
            lambda setup: WorkerRecipe.model_validate(setup).environment(config),
            stop,
            lambda where: tell(f"Working as {where}. Ctrl-C stops it."),
        )

    asyncio.run(main())
