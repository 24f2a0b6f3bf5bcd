"""Growth, couplings and the Markov chain over time points."""
