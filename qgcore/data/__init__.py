"""Graph sets, tables and downloads."""
