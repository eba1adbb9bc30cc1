"""Learning a chip's own Hamiltonian from how its idle qubits evolve."""
