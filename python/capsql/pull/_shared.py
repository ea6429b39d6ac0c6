"""What the pulls have in common: days, whole files, addresses and secrets."""

import contextlib
import datetime
import os
import sys
import uuid
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlsplit

from .._binary import Error

DAY = datetime.timedelta(days=1)
DEFAULT_DAYS = 14

_secrets: set[str] = set()


class PullError(Error):
    """A pull failed. The message holds no secret."""


def note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def warn(text: str) -> None:
    note(f"warning: {text}")


def now() -> datetime.datetime:
    return datetime.datetime.now(datetime.timezone.utc)


def days(since: datetime.date | None, until: datetime.date | None, today: datetime.date) -> list[datetime.date]:
    first, last = since or today - (DEFAULT_DAYS - 1) * DAY, min(until or today, today)
    if first > last:
        raise PullError(f"the first day, {first}, is after the last, {last}. Give an earlier --since")
    return [first + number * DAY for number in range((last - first).days + 1)]


@contextlib.contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Yields a hidden file, which capsql does not read. It becomes `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{path.name}.{uuid.uuid4().hex}.tmp")
    try:
        yield temporary
        # Otherwise a power cut could leave an empty file under the final name, which no later pull would replace.
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def address(variable: str, example: str) -> str:
    """Reads a server's address from the environment. A bad one is not repeated, as it may hold a password."""
    url = os.environ.get(variable, "").strip().rstrip("/")
    if not url.startswith(("http://", "https://")) or not urlsplit(url).hostname:
        raise PullError(f"set {variable} to an address such as {example}")
    if any(mark in url for mark in "@?#"):
        raise PullError(f"{variable} can't hold a user, a password or a query. Secrets have variables of their own")
    if url.startswith("http://") and urlsplit(url).hostname not in ("localhost", "127.0.0.1", "::1"):
        warn(f"{variable} is not an https address, so credentials and data travel unencrypted")
    return url


def secret(value: str | None) -> str:
    """Remembers a value for `without_secrets`. The line end that a secrets file often leaves is dropped."""
    value = (value or "").strip("\r\n")
    if value:
        _secrets.update([value, repr(value)[1:-1]])
    return value


def without_secrets(foreign: object) -> str:
    """Makes the words of a server or a library safe to print."""
    text = str(foreign)
    for value in sorted(_secrets, key=len, reverse=True):
        text = text.replace(value, "***")
    return "".join(character if character.isprintable() else " " for character in text.strip()[:1000])
