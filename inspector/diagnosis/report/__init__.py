"""One HTML file that opens offline: statistics, findings, coverage and the worst cases."""

from inspector.diagnosis.report.page import report_html

__all__ = ["report_html"]
