"""A request's files: whether its model can take them, and their way into the store and out."""

import asyncio
from collections.abc import Iterable, Sequence
from dataclasses import replace

from assay.core.attached import AttachedFile, within_limits
from assay.core.describe import pages
from assay.core.errors import BadFile
from assay.core.file_message import Sending, files_in, with_content
from assay.core.model import Model, Request
from assay.core.pictures import MAX_PICTURES
from assay.kernel.run import Run
from assay.store.files import keep_files


async def sending_to(model: Model, files: Sequence[AttachedFile]) -> Sending:
    """How the files would go to the model. Raises `BadFile` if it could not take one in."""
    whole = any(each.facts.kind == "pdf" for each in files) and await model._reads_pdfs()
    shown = [each for each in files if not (whole and each.facts.kind == "pdf")]
    needed = sum(len(each.facts.unread) for each in shown)
    wanted = sum(len(each.facts.illustrated) for each in shown)
    sees = bool(needed or wanted) and await model._sees_images()
    if needed and not sees:
        unseen = next(each for each in shown if each.facts.unread)
        what = f"{unseen.name} is a picture"
        if unseen.facts.kind == "pdf":
            what = f"{unseen.name} has little or no text on {pages(unseen.facts.unread)}"
        raise BadFile(f"{model.name} cannot see pictures, and {what}. Choose a model that can.")
    if needed > MAX_PICTURES:
        raise BadFile(
            f"A request can have {MAX_PICTURES} pictures, and these files make {needed:,}, with "
            "one for each scanned page."
        )
    return Sending(whole, sees and needed + wanted <= MAX_PICTURES)


async def keep(run: Run, files: Iterable[AttachedFile]) -> None:
    """Put the files in the store, for as long as the run is there."""
    if new := [each for each in files if each.digest not in run.kept_files]:
        await run.lease.database.ask(keep_files, run.lease, new)
        run.kept_files.update(each.digest for each in new)


async def as_sent(run: Run, model: Model, request: Request) -> Request:
    """The request with the content of its files, which are then in the store."""
    if not (files := files_in(request.messages)):
        return request
    sending = await sending_to(model, within_limits(files))
    for each in files:
        if each.facts.animated:
            run.warn_once(f"{each.name} is an animation, and only its first frame is sent.")
        if each.facts.embeds_files:
            run.warn_once(
                f"{each.name} has other files embedded in it, and a model reads only its pages. "
                "If they matter, save them and give them too."
            )
        if each.facts.illustrated and not (sending.pdfs_whole or sending.illustrations):
            run.warn_once(
                f"{model.name} gets the text of {each.name}, and not the pictures or marks on "
                f"{pages(each.facts.illustrated)}."
            )
    await keep(run, files)
    filled = (with_content(each, sending) for each in request.messages)
    return replace(request, messages=await asyncio.to_thread(lambda: tuple(filled)))
