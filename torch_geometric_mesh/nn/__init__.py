"""Attention layers and models: tensors in, tensors out."""

from .feature_scaler import FeatureScaler
from .lg_block import LGBlock
from .nomeformer import NoMeFormer
from .pattern import Pattern, SegmentPattern
from .sparse_attention import SparseAttention
from .transformer_block import TransformerBlock

__all__ = [
    'FeatureScaler',
    'LGBlock',
    'NoMeFormer',
    'Pattern',
    'SegmentPattern',
    'SparseAttention',
    'TransformerBlock',
]
