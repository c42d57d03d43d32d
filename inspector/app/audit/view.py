"""The Audit page's state in the address."""

from __future__ import annotations

from inspector.app.state.view import Choice, Number, Phrase, View


class AuditView(View):
    path = Phrase("audit", resets=["audit_finding", "audit_sample", "audit_source"])
    finding = Choice("audit_finding", resets=["audit_sample", "audit_source"])
    sample = Number("audit_sample", resets=["audit_source"], low=1)  # its position in the list
    source = Choice("audit_source")
