"""A typed client of the gleaner program, which this package carries."""

from ._client import Gleaner, Lease, Selection
from ._program import GleanerError, program_path
from .types.boot import Boot
from .types.error import FailureKind
from .types.report import Item, Report
from .types.restore import Restoration
from .types.session import Session

__all__ = [
    "Boot",
    "FailureKind",
    "Gleaner",
    "GleanerError",
    "Item",
    "Lease",
    "Report",
    "Restoration",
    "Selection",
    "Session",
    "program_path",
]
