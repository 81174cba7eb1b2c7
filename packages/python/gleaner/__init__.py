"""A typed client of the gleaner program, which this package carries."""

from ._asyncio import AsyncGleaner
from ._client import Gleaner
from ._options import HeldLease, Lease, Selection
from ._program import GleanerError, program_path
from .types.boot import Boot
from .types.error import FailureKind
from .types.report import Item, Report
from .types.restore import Restoration
from .types.session import Session

__all__ = [
    "AsyncGleaner",
    "Boot",
    "FailureKind",
    "Gleaner",
    "GleanerError",
    "HeldLease",
    "Item",
    "Lease",
    "Report",
    "Restoration",
    "Selection",
    "Session",
    "program_path",
]
