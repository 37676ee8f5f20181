"""Monitors: a measure, a moment and a reducer."""
