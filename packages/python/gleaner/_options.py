"""The options that commands take, and how they become a command line."""

import os
from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta
from typing import TypedDict

from ._program import GleanerError
from .types.report import Kind

StrPath = str | os.PathLike[str]
Where = StrPath | Sequence[StrPath] | None
"""The folders to consider, or `None` for everywhere."""
Duration = timedelta | str
"""Text is read as on the command line: `"3d"`."""
Size = int | str
"""A number of bytes, or text such as `"20GB"`."""

_SIZES = ("free", "keep_free", "budget")


class Lease(TypedDict, total=False):
    """The options of `gleaner session start`."""

    tree: StrPath
    branch: str | Sequence[str]
    check: str
    ttl: Duration
    image: StrPath
    id: str


class HeldLease(Lease, total=False):
    pid: int
    """The process whose life shows that the session runs. By default it is this one."""


class Rules(TypedDict, total=False):
    """The options that change what may go."""

    older_than: Duration
    checkouts: bool
    all_branches: bool
    all_trees: bool
    shelve: bool
    history: bool
    history_older_than: Duration
    logs: bool
    trim: bool
    caches: bool
    offline: bool


class Selection(Rules, total=False):
    """The options that `gleaner scan` and `gleaner apply` share."""

    only: Sequence[Kind]
    free: Size


class RestoreOptions(TypedDict, total=False):
    dry_run: bool
    install_only: bool
    no_rebuild: bool
    forget: bool


class SetupOptions(TypedDict, total=False):
    remove: bool
    no_watch: bool
    keep_free: Size
    budget: Size
    all_trees: bool
    shelve: bool


def flags(options: Mapping[str, object]) -> Iterator[str]:
    """A value is joined to its flag, so that it cannot be read as another."""
    for name, given in options.items():
        flag = "--" + name.replace("_", "-")
        values = given if isinstance(given, Sequence) and not isinstance(given, str) else [given]
        # To the program, no `--only` means every kind.
        if name == "only" and not values:
            raise GleanerError("usage", "only is empty")
        for value in values:
            if value is True:
                yield flag
            elif value is not None and value is not False:
                yield f"{flag}={_text(name, value)}"


def _text(name: str, value: object) -> object:
    if isinstance(value, timedelta):
        return f"{value // timedelta(milliseconds=1)}ms"
    if isinstance(value, int) and name in _SIZES:
        return f"{value}B"
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def paths(where: Where) -> list[StrPath]:
    """To the program no path means everywhere, which a list that came out empty must never mean."""
    if where is None:
        return []
    named = [where] if isinstance(where, str | os.PathLike) else list(where)
    if not named:
        raise GleanerError("usage", "no path is given", "None means everywhere")
    return named
