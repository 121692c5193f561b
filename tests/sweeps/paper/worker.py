"""`python -m tests.sweeps.paper.worker ARGUMENTS`: `stepdial` with a quick heartbeat and no reports."""

import sys
from unittest.mock import patch

from sweeps.paper import queue
from tests.planted import run_here

if __name__ == "__main__":
    queue.HEARTBEAT_SECONDS = 1
    with patch("sweeps.report.write_report"), patch("sweeps.report.write_paper_report"):
        sys.exit(run_here(*sys.argv[1:]))
