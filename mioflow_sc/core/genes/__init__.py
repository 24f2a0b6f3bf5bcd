"""Gene expression as a function of cell state."""
