"""The `qg` command: argument parsing and printing only."""
