"""Rows of a table embedded in graphs, and recovered from their dynamics."""
