import numpy as np
from hypothesis import strategies as st

from airpose.geometry import rotations

generators = st.integers(0, 2**32).map(np.random.default_rng)
quaternions = generators.map(lambda rng: rotations.canonical(rng.normal(size=4)))
