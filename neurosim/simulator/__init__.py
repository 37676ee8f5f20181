"""The simulator, which alone owns state, the time loops, clamping and batching."""
