"""The client for asyncio. Each method runs that of `Gleaner` in a thread."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from datetime import timedelta
from threading import Event
from typing import Any, Concatenate, ParamSpec, Self, TypeVar, Unpack

from ._client import Gleaner
from ._options import HeldLease
from .types.restore import Restoration
from .types.session import Session

P = ParamSpec("P")
R = TypeVar("R")


def _awaited(
    method: Callable[Concatenate[Gleaner, P], R],
) -> Callable[Concatenate["AsyncGleaner", P], Coroutine[Any, Any, R]]:
    async def call(self: "AsyncGleaner", /, *operands: P.args, **options: P.kwargs) -> R:
        stop = Event()
        client = replace(self.client, stop=stop)
        work = asyncio.ensure_future(asyncio.to_thread(method, client, *operands, **options))
        try:
            return await asyncio.shield(work)
        except asyncio.CancelledError:
            # Or gleaner would go on deleting behind the caller's back.
            stop.set()
            await asyncio.gather(work, return_exceptions=True)
            raise

    call.__doc__ = method.__doc__
    return call


@dataclass(frozen=True)
class AsyncGleaner:
    """Has the methods of `Gleaner`. Cancelling a call stops the program, and waits for its exit."""

    client: Gleaner = field(default_factory=Gleaner)
    """The settings to run with."""

    def within(self, timeout: timedelta | float) -> Self:
        return replace(self, client=self.client.within(timeout))

    @asynccontextmanager
    async def session(self, **lease: Unpack[HeldLease]) -> AsyncIterator[Session]:
        """A session that was paused in the block, or whose task is cancelled, stays resumable."""
        session = await self.start(**lease)
        async with self._held(session["id"], lease.get("pid")):
            yield session

    @asynccontextmanager
    async def resume(self, id: str, *, pid: int | None = None) -> AsyncIterator[Restoration]:
        restoration = await self._take(id, pid)
        async with self._held(id, pid):
            yield restoration

    @asynccontextmanager
    async def _held(self, id: str, pid: int | None) -> AsyncIterator[None]:
        try:
            yield
        except BaseException as error:
            await self._release(id, pid, error)
            raise
        await self._release(id, pid, None)

    _take = _awaited(Gleaner._take)
    _release = _awaited(Gleaner._release)
    start = _awaited(Gleaner.start)
    add = _awaited(Gleaner.add)
    heartbeat = _awaited(Gleaner.heartbeat)
    pause = _awaited(Gleaner.pause)
    end = _awaited(Gleaner.end)
    sessions = _awaited(Gleaner.sessions)
    session_run = _awaited(Gleaner.session_run)
    scan = _awaited(Gleaner.scan)
    apply = _awaited(Gleaner.apply)
    remove = _awaited(Gleaner.remove)
    collect = _awaited(Gleaner.collect)
    compact = _awaited(Gleaner.compact)
    why = _awaited(Gleaner.why)
    restore = _awaited(Gleaner.restore)
    undo = _awaited(Gleaner.undo)
    pin = _awaited(Gleaner.pin)
    unpin = _awaited(Gleaner.unpin)
    pins = _awaited(Gleaner.pins)
    shelf = _awaited(Gleaner.shelf)
    shelf_drop = _awaited(Gleaner.shelf_drop)
    log = _awaited(Gleaner.log)
    receipt = _awaited(Gleaner.receipt)
    setup = _awaited(Gleaner.setup)
    settings = _awaited(Gleaner.settings)
    doctor = _awaited(Gleaner.doctor)
    schema = _awaited(Gleaner.schema)
    store_boot = _awaited(Gleaner.store_boot)
    cache_run = _awaited(Gleaner.cache_run)
    run = _awaited(Gleaner.run)
