"""Models, their simulated participants, sweeps and reports."""
