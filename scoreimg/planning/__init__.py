"""Settings chosen from the data: the grid, the true noise and the flux scale."""
