"""Everything that is wrong with a dataset, as one table."""

from inspector.checks.codes import CODES, SEVERITIES, Severity
from inspector.checks.run import check

__all__ = ["CODES", "SEVERITIES", "Severity", "check"]
