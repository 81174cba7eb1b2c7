"""Finding the program, waiting for it, and turning its answer into a value or an error."""

import json
import time
from datetime import timedelta
from importlib import metadata
from pathlib import Path
from subprocess import CompletedProcess, Popen, TimeoutExpired
from threading import Event
from typing import Any

from .types.error import FailureKind

_GLANCE = 0.05
"""How often a call that can be stopped looks whether it should be, in seconds."""


class GleanerError(Exception):
    """Gleaner refused a call, or failed at it. Decide by `kind`; the words may change.

    `result` is the receipt or restoration of a call that ran, but failed in part.
    """

    def __init__(
        self, kind: FailureKind, message: str, hint: str | None = None, result: Any = None
    ) -> None:
        # With every argument in `args`, the error can be pickled to another process.
        super().__init__(kind, message, hint, result)
        self.kind: FailureKind = kind
        self.message = message
        self.hint = hint
        self.result = result

    def __str__(self) -> str:
        return self.message


def program_path() -> Path:
    """The program that was installed with this package, which need not be on the PATH."""
    # `pip install --target` puts it here, and records another place.
    beside = Path(__file__).parent.parent / "bin" / "gleaner"
    if beside.is_file():
        return beside
    for file in metadata.files("gleaner-cli") or []:
        if file.name == "gleaner":
            return Path(file.locate()).resolve()
    raise GleanerError("failed", "the program is not installed", "install gleaner-cli again")


def wait_for(
    child: Popen[bytes], timeout: timedelta | None, stop: Event | None
) -> CompletedProcess[bytes]:
    """The program is never killed. On SIGTERM it leaves each item whole or gone, and says which."""
    end = None if timeout is None else time.monotonic() + timeout.total_seconds()
    try:
        while not (stop and stop.is_set()) and (end is None or time.monotonic() < end):
            try:
                stdout, _ = child.communicate(timeout=_GLANCE if stop or end else None)
            except TimeoutExpired:
                continue
            return CompletedProcess(child.args, child.returncode, stdout)
    finally:
        if child.returncode is None:
            child.terminate()
            stdout, _ = child.communicate()
    done = CompletedProcess(child.args, child.returncode, stdout)
    if done.returncode != 0:
        raise_refusal(done)
        raise GleanerError("interrupted", "gleaner was stopped")
    return done


def _document(stdout: bytes) -> dict[str, Any]:
    try:
        answer = json.loads(stdout)
    except ValueError:
        return {}
    return answer if isinstance(answer, dict) else {}


def raise_refusal(done: CompletedProcess[bytes]) -> CompletedProcess[bytes]:
    """Raises the error that gleaner printed, if it printed one."""
    answer = _document(done.stdout) if done.returncode != 0 else {}
    if "schema" in answer and isinstance(error := answer.get("error"), dict) and "kind" in error:
        result = answer if answer.keys() - {"schema", "error"} else None
        raise GleanerError(error["kind"], error["message"], error["hint"], result)
    return done


def answer_of(done: CompletedProcess[bytes]) -> Any:
    answer = _document(raise_refusal(done).stdout)
    if answer and done.returncode == 0:
        return answer
    raise GleanerError("failed", f"gleaner gave no answer (status {done.returncode})")
