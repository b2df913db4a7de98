import torch_geometric.transforms as T

from ... import transforms as MT
from ...nn import SurfaceFormer
from ..recipe import Recipe
from ..tiling import ClusterTiles
from .traits import Traits


def for_scenes(data: Traits) -> Recipe:
    """SurfaceFormer on crops of scenes."""
    cells = [data.face_size * n for n in (2, 8, 32, 128)]
    return Recipe(
        'surfaceformer',
        'scene',
        SurfaceFormer,
        {
            'pyramid_channels': MT.ScenePyramid.channels,
            'in_channels': 2 * len(cells) + data.input_channels,
            'texture': 4 if data.colors else 0,
            'channels': (48, 64, 64),
            'encoder_layers': (2, 2, 1),
            'decoder_layers': (2, 1),
            'dropout': 0.2,
            'noise': 0.0,
        },
        prepare=[
            MT.KMeansClusters(faces_per_cluster=256),
            MT.LocalHeights(cells, data.up),
            *data.color_steps(),
        ],
        augment=[
            MT.RandomCrop(2048, strip=0.7),
            data.turn_steps()[0],
            MT.RandomStretch(0.3),
            T.RandomScale((0.7, 1.35)),
            MT.RandomFeatureScale(0.35),
            *data.input_steps(),
            MT.ScenePyramid(data.up, seed=None),
            *([MT.TextureJitter()] if data.colors else []),
        ],
        finish=[*data.input_steps(), MT.ScenePyramid(data.up)],
        tiling=ClusterTiles(64, 16),
        colors=data.colors,
        batch_size=data.batch_size(1),
        lr=3e-3,
        weight_decay=0.05,
        muon=True,
        balance=0.75,
        label_smoothing=0.1,
    )
