"""A backend, an ansatz and an embedder for qgcore.

Each has its own module, so that listing the backends does not wait for the embedder's torch.
"""
