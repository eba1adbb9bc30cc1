"""Graph networks: batches, convolutions and their kernels. Nothing here is quantum."""
