"""A module for each source of graphs. Each gives `RawGraphs`, for `assembly` to finish."""
