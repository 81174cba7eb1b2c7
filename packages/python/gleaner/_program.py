"""Finding the program, and turning its answer into a value or an error."""

import json
from importlib import metadata
from pathlib import Path
from typing import Any

from .types.error import FailureKind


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


def answer_of(status: int, stdout: bytes) -> Any:
    try:
        answer = json.loads(stdout)
    except ValueError:
        answer = {}
    if error := answer.get("error"):
        result = answer if answer.keys() - {"schema", "error"} else None
        raise GleanerError(error["kind"], error["message"], error["hint"], result)
    if answer and status == 0:
        return answer
    raise GleanerError("failed", f"gleaner gave no answer (status {status})")
