"""Remote stores through fsspec, with retries for connections that drop."""

import re
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from fieldsift.errors import FieldsiftError

Result = TypeVar("Result")

RETRY_PAUSES = (0.1, 1.0, 4.0)
_ANONYMOUS: dict[str, dict[str, Any]] = {
    "gs": {"token": "anon"},
    "gcs": {"token": "anon"},
    "s3": {"anon": True},
}


def is_url(location: str) -> bool:
    return bool(re.match(r"(?!file://)[a-z][a-z0-9+]+://", location))


def storage_options(url: str, anonymous: bool) -> dict[str, Any]:
    return dict(_ANONYMOUS.get(url.partition(":")[0], {})) if anonymous else {}


def with_retries(url: str, action: Callable[[], Result]) -> Result:
    """Each fsspec backend raises its own errors, so any failure is tried again."""
    pauses = iter(RETRY_PAUSES)
    while True:
        try:
            return action()
        except FieldsiftError:
            raise
        except Exception as error:
            # fsspec reports any failed HTTP request as a missing file, with the failure as cause.
            absent = not url.startswith("http") or getattr(error.__cause__, "status", 0) == 404
            if isinstance(error, FileNotFoundError) and absent:
                raise FieldsiftError(f"{url} does not exist.") from error
            if (pause := next(pauses, None)) is None:
                cause = error.__cause__ or error
                raise FieldsiftError(f"Cannot read {url}: {cause or repr(cause)}") from error
            time.sleep(pause)


def filesystem(url: str, anonymous: bool) -> Any:
    import fsspec

    try:
        return fsspec.filesystem(url.partition(":")[0], **storage_options(url, anonymous))
    except (ImportError, ValueError) as error:
        raise FieldsiftError(f"Cannot open {url}: {error}") from error


def match(url: str, anonymous: bool) -> list[str]:
    if "*" not in url.partition("?")[0]:
        return [url.rstrip("/")]
    store = filesystem(url, anonymous)
    paths = with_retries(url, lambda: store.glob(url))
    return sorted(_as_url(store, path) for path in paths)


def read_first(url: str, names: Sequence[str], anonymous: bool) -> bytes | None:
    """The content of the first of these files that exists under `url`."""
    store = filesystem(url, anonymous)

    def attempt() -> bytes | None:
        for name in names:
            try:
                return store.cat_file(f"{url}/{name}")
            except (FileNotFoundError, NotADirectoryError):
                continue
        return None

    return None if "?" in url else with_retries(url, attempt)


def list_folder(url: str, anonymous: bool) -> list[str]:
    """What lies directly under `url`; nothing if it is a file."""
    store = filesystem(url, anonymous)

    def attempt() -> list[str]:
        # Listing a file over HTTP would download it, to look for links.
        details = store.info(url)
        if details["type"] != "directory" and details.get("mimetype") != "text/html":
            return []
        inside = _as_url(store, details["name"]) + "/"
        children = (_as_url(store, path) for path in store.ls(f"{url}/", detail=False))
        return sorted({child for child in children if child.startswith(inside)})

    return with_retries(url, attempt)


def describe(url: str, head_bytes: int, anonymous: bool) -> tuple[dict[str, Any], bytes]:
    """A file's listing and its first bytes; one more than asked if the server ignores ranges."""
    store = filesystem(url, anonymous)

    def head() -> bytes:
        if not url.startswith("http"):
            return store.cat_file(url, 0, head_bytes)
        with store.open(
            url, block_size=0, headers={"Range": f"bytes=0-{head_bytes - 1}"}
        ) as stream:
            return stream.read(head_bytes + 1)

    return with_retries(url, lambda: (store.info(url), head()))


def download(url: str, target: Path, anonymous: bool) -> None:
    with_retries(url, lambda: filesystem(url, anonymous).get_file(url, str(target)))


def _as_url(store: Any, path: str) -> str:
    return (path if is_url(path) else store.unstrip_protocol(path)).rstrip("/")
