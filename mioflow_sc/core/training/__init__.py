"""Training of the neural differential equation."""
