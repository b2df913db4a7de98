from ... import transforms as MT
from ...nn import MeshFormer
from ..recipe import Recipe
from .traits import Traits


def meshformer(data: Traits) -> Recipe:
    """MeshFormer on whole meshes.

    A token is a single vertex. With the offsets to 16 neighbours that the paper adds,
    the network overfits a small set of meshes.
    """
    data.refuse_inputs('meshformer')
    is_shape = data.kind == 'shape'
    for_shapes = [
        MT.AlignAxes(),
        MT.RandomStretch(0.3),
        # Stretching may have changed which axis is the longest, as between shapes.
        MT.AlignAxes(random_signs=True),
        MT.RandomRotate3D(15),
        MT.HeatKernelNoise(),
        MT.GaussianJitter(0.004),
    ]
    return Recipe(
        'meshformer',
        data.kind,
        MeshFormer,
        {'group_size': 1},
        prepare=[
            MT.NormalizeArea(),
            MT.HeatKernelSignature(),
            MT.GeodesicRadius(192 if is_shape else 2048, group_size=1),
        ],
        augment=for_shapes if is_shape else [MT.HeatKernelNoise(), *data.turn_steps()],
        finish=[MT.AlignAxes()] if is_shape else [],
        bfloat16=True,
        batch_size=data.batch_size(2) if is_shape else 2,
        lr=2e-3,
    )
