"""What a circuit can do before any training: its signal, its gradients and its states."""
