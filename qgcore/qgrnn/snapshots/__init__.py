"""Learning from state vectors: a search on the backend, certified by exact evolution."""
