"""The client. Each method is one command, and decides nothing itself."""

import json
import os
import subprocess
import tempfile
from asyncio import CancelledError
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import timedelta
from threading import Event
from typing import Any, Self, Unpack, cast

from ._options import (
    Duration,
    HeldLease,
    Lease,
    RestoreOptions,
    Rules,
    Selection,
    SetupOptions,
    StrPath,
    Where,
    flags,
    paths,
)
from ._program import GleanerError, answer_of, program_path, raise_refusal, wait_for
from .types.boot import Boot
from .types.doctor import Diagnosis
from .types.log import Log
from .types.pin import Pin
from .types.report import Report
from .types.restore import Restoration
from .types.session import Session
from .types.settings import Settings
from .types.setup import Setup
from .types.shelf import Shelf
from .types.shelf_drop import Dropped
from .types.undo import Undo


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

    timeout: timedelta | None = None
    """How long each call may take. It is then stopped, and raises the kind `interrupted`."""
    stop: Event | None = field(default=None, repr=False)
    """Setting this, from another thread, stops the calls in the same way."""

    def within(self, timeout: timedelta | float) -> Self:
        """The same client with a `timeout`. A number is in seconds."""
        limit = timeout if isinstance(timeout, timedelta) else timedelta(seconds=timeout)
        return replace(self, timeout=limit)

    @contextmanager
    def session(self, **lease: Unpack[HeldLease]) -> Iterator[Session]:
        """Holds a lease during the block, and then ends it.

        A session that was paused in the block, or interrupted, stays resumable.
        """
        session = self.start(**lease)
        with self._held(session["id"], lease.get("pid")):
            yield session

    @contextmanager
    def resume(self, id: str, *, pid: int | None = None) -> Iterator[Restoration]:
        """Takes the lease again, restores the tree and runs the check; then as `session`.

        If the restore or the check fails, this raises, and the session stays running until `end`.
        """
        restoration = self._take(id, pid)
        with self._held(id, pid):
            yield restoration

    def _take(self, id: str, pid: int | None) -> Restoration:
        return cast(Restoration, self.run("session resume", id, pid=pid or os.getpid()))

    @contextmanager
    def _held(self, id: str, pid: int | None) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            self._release(id, pid, error)
            raise
        self._release(id, pid, None)

    def _release(self, id: str, pid: int | None, error: BaseException | None) -> None:
        unlimited = replace(self, timeout=None, stop=None)
        if isinstance(error, KeyboardInterrupt | CancelledError) or (
            isinstance(error, GleanerError) and error.kind == "interrupted"
        ):
            try:
                unlimited.pause(id)
            except GleanerError as refusal:
                # The block has ended the session itself.
                if refusal.kind != "conflict":
                    raise
        else:
            unlimited.run("session end", id, held_by=pid or os.getpid())

    def start(self, **lease: Unpack[HeldLease]) -> Session:
        """Takes a lease, for a session that fits in no one block."""
        return cast(Session, self.run("session start", **{"pid": os.getpid(), **lease}))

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
        return cast(Report, self.run("scan", *paths(where), **selection))

    def apply(
        self, where: Where, *, plan: Report | None = None, **selection: Unpack[Selection]
    ) -> Report:
        """Removes without asking. With a `plan` from `scan`, nothing that it does not name."""
        if plan is None:
            return cast(Report, self.run("apply --yes", *paths(where), **selection))
        with tempfile.NamedTemporaryFile("w", prefix="gleaner-plan-") as file:
            json.dump(plan, file)
            file.flush()
            return cast(Report, self.run("apply --yes", *paths(where), plan=file.name, **selection))

    def remove(
        self, trees: StrPath | Sequence[StrPath], *, dry_run: bool = False, offline: bool = False
    ) -> Report:
        """Removes worktrees without asking, whatever their age. Their own work is shelved."""
        report = self.run("remove", *paths(trees), **_asking(dry_run), offline=offline)
        return cast(Report, report)

    def collect(self, where: Where) -> Report:
        """Makes one unattended pass, as `gleaner watch --once` does."""
        return cast(Report, self.run("watch --once", *paths(where)))

    def compact(self, where: Where, *, dry_run: bool = False, checkouts: bool = False) -> Report:
        report = self.run("compact", *paths(where), **_asking(dry_run), checkouts=checkouts)
        return cast(Report, report)

    def why(self, path: StrPath, *, branch: str | None = None, **rules: Unpack[Rules]) -> Report:
        return cast(Report, self.run("why", path, branch=branch, **rules))

    def restore(
        self, name: StrPath | None = None, **options: Unpack[RestoreOptions]
    ) -> Restoration:
        """Brings back a path, a run, a branch or an entry of the shelf."""
        return cast(Restoration, self.run("restore", *_optional(name), **options))

    def undo(self, run: str | None = None) -> Undo:
        return cast(Undo, self.run("undo --yes", *_optional(run)))

    def pin(self, path: StrPath, *, branch: str | None = None) -> Pin:
        return cast(Pin, self.run("pin", path, branch=branch)["pinned"])

    def unpin(self, path: StrPath, *, branch: str | None = None) -> Pin:
        return cast(Pin, self.run("unpin", path, branch=branch)["unpinned"])

    def pins(self) -> list[Pin]:
        return cast(list[Pin], self.run("pin")["pins"])

    def sessions(self) -> list[Session]:
        return cast(list[Session], self.run("session list")["sessions"])

    def shelf(self) -> Shelf:
        return cast(Shelf, self.run("shelf"))

    def shelf_drop(self, name: str | None = None, *, older_than: Duration | None = None) -> Dropped:
        """Deletes from the shelf for good, without asking."""
        return cast(Dropped, self.run("shelf drop --yes", *_optional(name), older_than=older_than))

    def log(self) -> Log:
        return cast(Log, self.run("log"))

    def receipt(self, run: str) -> Report:
        return cast(Report, self.run("log", run))

    def setup(self, *, dry_run: bool = False, **options: Unpack[SetupOptions]) -> Setup:
        return cast(Setup, self.run("setup", **_asking(dry_run), **options))

    def settings(self) -> Settings:
        return cast(Settings, self.run("config"))

    def doctor(self, *, offline: bool = False) -> Diagnosis:
        return cast(Diagnosis, self.run("doctor", offline=offline))

    def schema(self, name: str) -> dict[str, Any]:
        return cast(dict[str, Any], self.run("schema", name))

    def store_boot(
        self,
        store: str,
        *,
        newest: int | None = None,
        dry_run: bool = False,
        timeout: Duration | None = None,
    ) -> Boot:
        """Collects one store, and lists what is left. After `timeout` it leaves the rest."""
        boot = self.run("store boot", store, newest=newest, dry_run=dry_run, timeout=timeout)
        return cast(Boot, boot)

    def cache_run(
        self, store: str, command: Sequence[StrPath], *, root: StrPath | None = None
    ) -> subprocess.CompletedProcess[bytes]:
        """Runs `command` with its project's folder in `GLEANER_CACHE_DIR`."""
        return raise_refusal(self._call(["cache", "run", store], command, {"root": root}))

    def session_run(
        self, command: Sequence[StrPath], **lease: Unpack[Lease]
    ) -> subprocess.CompletedProcess[bytes]:
        """Holds a lease for as long as `command` runs."""
        return raise_refusal(self._call(["session", "run"], command, lease))

    def run(self, command: str, /, *operands: StrPath, **options: object) -> Any:
        """Runs any command with `--json`. The option `older_than` becomes `--older-than`."""
        return answer_of(self._call(command.split(), operands, options))

    def _call(
        self, command: Sequence[str], operands: Sequence[StrPath], options: Mapping[str, object]
    ) -> subprocess.CompletedProcess[bytes]:
        named = {"json": True, "config": self.config, "with": self.with_files, **options}
        try:
            child = subprocess.Popen(
                [self.program or program_path(), *command, *flags(named), "--", *operands],
                cwd=self.cwd,
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL if self.quiet else None,
            )
        except OSError as error:
            raise GleanerError("failed", f"cannot run gleaner: {error}") from error
        return wait_for(child, self.timeout, self.stop)


def _asking(dry_run: bool) -> dict[str, bool]:
    return {"dry_run": dry_run, "yes": not dry_run}


def _optional(operand: StrPath | None) -> list[StrPath]:
    return [] if operand is None else [operand]
