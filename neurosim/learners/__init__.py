"""Learners, their losses and their optimisers."""
