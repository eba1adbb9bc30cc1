"""Quantum feature embeddings, and the graph classifier that uses them."""
