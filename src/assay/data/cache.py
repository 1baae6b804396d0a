"""Keep published files on disk, each under its checksum. Nothing else is ever kept there."""

import hashlib
import http.client
import os
import urllib.request
from pathlib import Path

import platformdirs

from assay.core.errors import UsageError
from assay.core.files import read_limited, replacing
from assay.data.published import Published

MAX_BYTES = 16 * 2**20  # four times the largest
TIMEOUT_SECONDS = 60


def place_of(published: Published) -> Path:
    folder = os.environ.get("ASSAY_DATA", "").strip() or platformdirs.user_cache_path("assay")
    return Path(folder).expanduser() / f"{published.sha256[:16]}-{Path(published.url).name}"


def is_kept(published: Published) -> bool:
    place = place_of(published)
    return place.is_file() and checksum(read_copy(place)) == published.sha256


def checksum(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def read_copy(path: Path) -> bytes:
    return read_limited(path, "the data set", MAX_BYTES)


def fetch(name: str, published: Published, copy: Path | None = None) -> Path:
    """The file's place, once it is there: from `copy` if that is given, or else downloaded."""
    place = place_of(published)
    if not copy and is_kept(published):
        return place
    data = read_copy(copy) if copy else _download(name, published.url)
    if (found := checksum(data)) != published.sha256:
        raise UsageError(
            f"{copy or published.url} is not the published {name}: its SHA-256 is {found}, not "
            f"{published.sha256}. To use such a file anyway, give {name}=FILE as the data."
        )
    try:
        place.parent.mkdir(parents=True, exist_ok=True)
        with replacing(place) as draft:
            draft.write_bytes(data)
    except OSError as error:
        raise UsageError(
            f"{place} cannot be written: {error.strerror}. ASSAY_DATA sets its folder."
        ) from None
    return place


def _download(name: str, url: str) -> bytes:
    from rich.console import Console
    from rich.progress import DownloadColumn, Progress

    columns = *Progress.get_default_columns(), DownloadColumn()
    data = bytearray()
    try:
        with (
            urllib.request.urlopen(url, timeout=TIMEOUT_SECONDS) as response,
            Progress(*columns, console=Console(stderr=True)) as progress,
        ):
            task = progress.add_task(f"Downloading {name}", total=response.length)
            while len(data) <= MAX_BYTES and (chunk := response.read(2**16)):
                data += chunk
                progress.advance(task, len(chunk))
    except (OSError, http.client.HTTPException) as error:
        raise UsageError(
            f"{url} cannot be downloaded: {getattr(error, 'reason', error)}. "
            f"With a copy of that file, run: assay data get {name} --from FILE"
        ) from None
    return bytes(data)
