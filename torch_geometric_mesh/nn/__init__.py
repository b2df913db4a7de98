"""Attention layers and models: tensors in, tensors out."""

from .feature_scaler import FeatureScaler
from .hd_block import HDMSA, HDBlock
from .hksse import HKSSE
from .lg_block import LGBlock
from .meshformer import MeshFormer
from .nomeformer import NoMeFormer
from .pattern import Pattern, SegmentPattern
from .range_pattern import RangePattern
from .sparse_attention import SparseAttention
from .transformer_block import TransformerBlock

__all__ = [
    'HDMSA',
    'HKSSE',
    'FeatureScaler',
    'HDBlock',
    'LGBlock',
    'MeshFormer',
    'NoMeFormer',
    'Pattern',
    'RangePattern',
    'SegmentPattern',
    'SparseAttention',
    'TransformerBlock',
]
