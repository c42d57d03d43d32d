"""Everything that is wrong with a dataset, as one table."""

from inspector.analysis.checks.codes import CODES, SEVERITIES, Severity
from inspector.analysis.checks.run import check

__all__ = ["CODES", "SEVERITIES", "Severity", "check"]
