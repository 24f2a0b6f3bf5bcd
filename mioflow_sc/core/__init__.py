"""The method, on arrays and tensors only."""
