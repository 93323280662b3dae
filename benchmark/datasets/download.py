"""Fetching a source into the user's cache, once."""

import tempfile
import time
from pathlib import Path
from urllib.parse import urlsplit

import platformdirs

from benchmark.core.errors import InputError
from benchmark.core.keys import digest
from benchmark.datasets.pool import read_pool
from benchmark.loading.text_files import MEGABYTE

MAX_DOWNLOAD = 20 * MEGABYTE
MAX_SECONDS = 120
_SILENT_SECONDS = 20


def cached(source: str, url: str) -> Path:
    """The source's file. Only a whole file that holds objectives enters the cache."""
    folder = platformdirs.user_cache_path("attacker-bench") / "datasets"
    path = folder / f"{source}-{digest(url)[:12]}.csv"
    if path.is_file():
        return path
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            draft = Path(scratch, path.name)
            draft.write_bytes(_fetch(url))
            try:
                read_pool(draft, {})
            except InputError as error:
                raise _failed(url, str(error).replace(str(draft), "the answer")) from None
            draft.replace(path)
    except OSError as error:
        raise InputError(f"cannot write to the cache {folder}: {error.strerror}") from None
    return path


def public(url: str) -> str:
    """An address without the parts that may hold a password or a token."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def _fetch(url: str) -> bytes:
    import httpx

    content = bytearray()
    deadline = time.monotonic() + MAX_SECONDS
    try:
        with httpx.stream("GET", url, follow_redirects=True, timeout=_SILENT_SECONDS) as response:
            if response.status_code != httpx.codes.OK:
                raise _failed(url, f"status {response.status_code}")
            for chunk in response.iter_bytes():
                content += chunk
                if len(content) > MAX_DOWNLOAD:
                    raise _failed(url, f"larger than the limit of {MAX_DOWNLOAD // MEGABYTE} MB")
                if time.monotonic() > deadline:
                    raise _failed(url, f"not done within the limit of {MAX_SECONDS} s")
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise _failed(url, f"{type(error).__name__}: {error}") from None
    return bytes(content)


def _failed(url: str, cause: str) -> InputError:
    return InputError(
        f"cannot download {public(url)} ({cause}); "
        "give a mirror as `url`, or a copy of the file as `path`",
        ("source",),
    )
