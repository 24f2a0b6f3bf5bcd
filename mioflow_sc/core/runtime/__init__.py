"""Random state, devices and parallel execution."""
