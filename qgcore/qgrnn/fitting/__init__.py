"""What the fits to snapshots and to counts share: the optimisers and the results."""
