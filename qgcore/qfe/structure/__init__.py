"""Circuits built from the graph: a qubit for each node, and a coupling along each edge."""
