"""How hard the gate looks: a fixed, awkward example where one is known, and a few fresh ones in every run."""

from hypothesis import settings
from hypothesis import strategies as st

from verify import targets

FEW = settings(max_examples=8)
STEP_SIZES = st.floats(0.3, 1.5)

TILTED = targets.Gaussian(dimension=2, location=(1, -2), scale=(1.5, 3), correlation=0.7)
"""No two of its parameters are equal, so none can stand in for another."""
SKEWED = targets.Logistic(dimension=3, location=(1, -2), scale=(1, 2), correlation=-0.3, skew=3)
