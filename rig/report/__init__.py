"""Terminal, JSON, JUnit and HTML views of a result."""

from rig.report.progress import live
from rig.report.publishing import publish, publish_matrix

__all__ = ["live", "publish", "publish_matrix"]
