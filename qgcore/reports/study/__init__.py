"""A study's report: one page that opens with the verdict, with its figures and tables as files."""

from qgcore.reports import save_report as save_report
