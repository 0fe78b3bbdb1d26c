"""Places: who neighbours whom, and whether neighbours resemble each other."""

from countfit.design.neighbours import Neighbours
from countfit.spatial.autocorrelation import Moran, moran
from countfit.spatial.nearby import neighbours

__all__ = ["Moran", "Neighbours", "moran", "neighbours"]
