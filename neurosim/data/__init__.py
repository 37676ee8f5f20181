"""Examples, their events, and the files that they come from."""
