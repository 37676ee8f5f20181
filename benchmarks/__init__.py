"""neurosim against hand-written NumPy, PyTorch and JAX. Run `python -m benchmarks`."""
