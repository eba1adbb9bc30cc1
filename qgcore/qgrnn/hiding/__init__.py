"""Messages hidden in the evolution of small graphs."""
