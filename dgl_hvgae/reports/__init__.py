"""A run as one HTML page that works offline."""

from dgl_hvgae.reports.page import write_report

__all__ = ["write_report"]
