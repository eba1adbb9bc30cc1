"""The reports of a fit and of a reconstruction."""
