"""Units: agents with their own parameters, state and rule."""
