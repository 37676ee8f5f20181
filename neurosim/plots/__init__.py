"""Figures for papers, on matplotlib.

Each plot draws on `ax`, or on a new figure without one, and returns the axes. None needs a display
or changes matplotlib's settings.
"""

from neurosim.plots.conditions import learning_curves, means, traces
from neurosim.plots.diagram import architecture
from neurosim.plots.matrices import hinton, raster
from neurosim.plots.similarity import cluster_tree, trajectories
from neurosim.plots.style import COLOURS, subplots

__all__ = [
    "COLOURS",
    "architecture",
    "cluster_tree",
    "hinton",
    "learning_curves",
    "means",
    "raster",
    "subplots",
    "traces",
    "trajectories",
]
