import os

# Set before the engine is imported: every index in compiled code is then checked.
os.environ.setdefault("NEUROSIM_CHECK_BOUNDS", "1")
os.environ.setdefault("MPLBACKEND", "Agg")

import hypothesis

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25)
hypothesis.settings.load_profile("seeded")
