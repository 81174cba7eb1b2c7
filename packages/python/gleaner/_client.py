"""The client. Each method is one command, and decides nothing itself."""

import json
import os
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypedDict, Unpack, cast

from ._program import GleanerError, answer_of, program_path
from .types.boot import Boot
from .types.report import Kind, Report
from .types.restore import Restoration
from .types.session import Session

StrPath = str | os.PathLike[str]
Where = StrPath | Sequence[StrPath] | None
"""The folders to consider, or `None` for everywhere."""


class Lease(TypedDict, total=False):
    """The options of `gleaner session start`."""

    tree: StrPath
    branch: str | Sequence[str]
    check: str
    ttl: str
    image: StrPath
    id: str


class Selection(TypedDict, total=False):
    """The options that `gleaner scan` and `gleaner apply` share."""

    older_than: str
    only: Sequence[Kind]
    free: str
    checkouts: bool
    all_branches: bool
    all_trees: bool
    shelve: bool
    history: bool
    history_older_than: str
    logs: bool
    caches: bool
    offline: bool


@dataclass(frozen=True, kw_only=True)
class Gleaner:
    """Runs gleaner. Calls block, and raise `GleanerError` when they fail."""

    with_files: Sequence[StrPath] = ()
    """Files that add your stores and places to the user's config."""
    config: StrPath | None = None
    """A file to read instead of the user's config."""
    program: StrPath | None = None
    """Another gleaner than the one in this package."""
    cwd: StrPath | None = None
    env: Mapping[str, str] | None = None
    """All of gleaner's variables, in place of this process's."""
    quiet: bool = False
    """Drop warnings and the output of rebuilds, which otherwise go to this process's stderr."""

    @contextmanager
    def session(self, **lease: Unpack[Lease]) -> Iterator[Session]:
        """Holds a lease during the block, and ends it however that turns out."""
        session = self.start(**lease)
        try:
            yield session
        finally:
            self.end(session["id"])

    @contextmanager
    def resume(self, id: str) -> Iterator[Restoration]:
        """Takes the lease again, restores the tree and runs the check; then as `session`.

        If the restore or the check fails, this raises, and the session stays running until `end`.
        """
        restoration = self.run("session resume", id, pid=os.getpid())
        try:
            yield restoration
        finally:
            self.end(id)

    def start(self, **lease: Unpack[Lease]) -> Session:
        """Takes a lease that belongs to this process, for a session that fits in no one block."""
        return cast(Session, self.run("session start", pid=os.getpid(), **lease))

    def add(
        self, id: str, *, tree: StrPath | Sequence[StrPath] = (), branch: str | Sequence[str] = ()
    ) -> Session:
        return cast(Session, self.run("session add", id, tree=tree, branch=branch))

    def heartbeat(self, id: str) -> Session:
        return cast(Session, self.run("session heartbeat", id))

    def pause(self, id: str) -> Session:
        return cast(Session, self.run("session pause", id))

    def end(self, id: str, *, finished: bool = False) -> Session:
        """With `finished`, its work is over, so its trees do not wait for days."""
        return cast(Session, self.run("session end", id, finished=finished))

    def scan(self, where: Where, **selection: Unpack[Selection]) -> Report:
        """What can go, and why the rest stays. Deletes nothing."""
        return cast(Report, self.run("scan", *_paths(where), **selection))

    def apply(
        self, where: Where, *, plan: Report | None = None, **selection: Unpack[Selection]
    ) -> Report:
        """Removes without asking. With a `plan` from `scan`, nothing that it does not name."""
        if plan is None:
            return cast(Report, self.run("apply --yes", *_paths(where), **selection))
        with tempfile.NamedTemporaryFile("w", prefix="gleaner-plan-") as file:
            json.dump(plan, file)
            file.flush()
            return cast(
                Report, self.run("apply --yes", *_paths(where), plan=file.name, **selection)
            )

    def restore(self, path: StrPath) -> Restoration:
        """Brings back what was reclaimed at `path`."""
        return cast(Restoration, self.run("restore", path))

    def store_boot(
        self,
        store: str,
        *,
        newest: int | None = None,
        dry_run: bool = False,
        timeout: str | None = None,
    ) -> Boot:
        """Collects one store, and lists what is left."""
        boot = self.run("store boot", store, newest=newest, dry_run=dry_run, timeout=timeout)
        return cast(Boot, boot)

    def run(self, command: str, /, *operands: StrPath, **options: object) -> Any:
        """Runs any command with `--json`. The option `older_than` becomes `--older-than`."""
        named = {"json": True, "config": self.config, "with": self.with_files, **options}
        words = [self.program or program_path(), *command.split(), *_flags(named), "--", *operands]
        try:
            done = subprocess.run(
                words,
                cwd=self.cwd,
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL if self.quiet else None,
                check=False,
            )
        except OSError as error:
            raise GleanerError("failed", f"cannot run gleaner: {error}") from error
        return answer_of(done.returncode, done.stdout)


def _flags(options: Mapping[str, object]) -> Iterator[str]:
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
                yield f"{flag}={os.fspath(value) if isinstance(value, os.PathLike) else value}"


def _paths(where: Where) -> list[StrPath]:
    """To the program no path means everywhere, which a list that came out empty must never mean."""
    if where is None:
        return []
    paths = [where] if isinstance(where, str | os.PathLike) else list(where)
    if not paths:
        raise GleanerError("usage", "no path is given", "None means everywhere")
    return paths
