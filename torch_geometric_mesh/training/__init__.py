"""Training, prediction and evaluation, from whole jobs down to their parts."""

from .checkpoint import load_model, save_model, with_classes
from .evaluate import Report, evaluate
from .fit import fit
from .loss import masked_cross_entropy
from .metrics import Scores
from .optimizer import Muon
from .precision import autocast, fast_bfloat16
from .predict import predict
from .recipe import Recipe
from .recipes import RECIPES, Traits
from .segmenter import Segmenter
from .tiling import cluster_tiles
from .train import train

__all__ = [
    'RECIPES',
    'Muon',
    'Recipe',
    'Report',
    'Scores',
    'Segmenter',
    'Traits',
    'autocast',
    'cluster_tiles',
    'evaluate',
    'fast_bfloat16',
    'fit',
    'load_model',
    'masked_cross_entropy',
    'predict',
    'save_model',
    'train',
    'with_classes',
]
