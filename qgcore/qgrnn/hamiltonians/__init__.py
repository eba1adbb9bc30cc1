"""Hamiltonians: their terms, their files, and their evolution, both exact and in Trotter steps."""
