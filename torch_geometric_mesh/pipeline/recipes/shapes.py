from ... import transforms as MT
from ...nn import SurfaceFormer
from ..recipe import Recipe
from .traits import Traits


def for_shapes(data: Traits) -> Recipe:
    """SurfaceFormer on whole shapes."""
    return Recipe(
        'surfaceformer',
        'shape',
        SurfaceFormer,
        {
            'pyramid_channels': MT.ShapePyramid.channels,
            'in_channels': data.input_channels,
            'texture': 4 if data.colors else 0,
        },
        # On its own axes, a shape gets the same patches in any pose.
        prepare=[
            MT.OrientFaces(),
            MT.AlignAxes(),
            *data.color_steps(),
            *data.input_steps(),
        ],
        augment=[
            MT.RandomWarp(0.1),
            *data.turn_steps(),
            MT.RandomStretch(0.25),
            MT.ShapePyramid(seed=None),
            *([MT.TextureJitter()] if data.colors else []),
        ],
        finish=[MT.ShapePyramid()],
        views=8,
        colors=data.colors,
        batch_size=data.batch_size(2),
        lr=3e-3,
        weight_decay=0.05,
        muon=True,
        label_smoothing=0.1,
    )
