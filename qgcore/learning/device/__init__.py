"""Training on a device: the model learns on measured grids, and only the weights cost circuits."""
