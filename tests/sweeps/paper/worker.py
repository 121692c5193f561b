"""`python -m tests.sweeps.paper.worker ARGUMENTS`: `stepdial` with no reports."""

import sys
from unittest.mock import patch

from tests.planted import run_here

if __name__ == "__main__":
    with patch("sweeps.report.write_report"), patch("sweeps.report.write_paper_report"):
        sys.exit(run_here(*sys.argv[1:]))
