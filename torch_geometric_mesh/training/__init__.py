"""Scores, precision and tiling for training and prediction."""

from .metrics import Scores
from .precision import autocast, fast_bfloat16
from .tiling import cluster_tiles

__all__ = ['Scores', 'autocast', 'cluster_tiles', 'fast_bfloat16']
