"""Reports, made from a run folder alone: one offline page, figures for papers, and tables for spreadsheets."""

from sweeps.report.page import write_report
from sweeps.report.paper.page import write_paper_report

__all__ = ["write_paper_report", "write_report"]
