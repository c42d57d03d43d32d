"""What matters most in a project, the fixes that need no judgement, and the HTML report."""

from inspector.diagnosis.fixing import fix
from inspector.diagnosis.run import Diagnosis, diagnose

__all__ = ["Diagnosis", "diagnose", "fix"]
