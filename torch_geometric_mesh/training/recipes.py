"""The recipes that ``tgmesh train`` offers, and how it chooses among them."""

from collections.abc import Callable
from dataclasses import replace
from statistics import median
from typing import NamedTuple

from ..data import MeshData
from ..geometry import face_areas_normals
from ..transforms import ScenePyramid, ShapePyramid
from .recipe import Recipe, Step
from .segmenter import face_size

KINDS = ('shape', 'scene')


class Traits(NamedTuple):
    """What a recipe needs to know of the data.

    Attributes:
        kind: ``'shape'``, whose unit and pose mean nothing, or ``'scene'``.
        up: A scene's vertical axis.
        face_size: The side of a scene's typical face, in its unit.
        textured: Whether to use the meshes' textures, if the model can.
    """

    kind: str
    up: int = 2
    face_size: float = 1.0
    textured: bool = False


def describe(mesh: MeshData) -> tuple[str, int]:
    """Whether a mesh is a ``'shape'`` or a ``'scene'``, and a scene's vertical axis.

    A scene has map coordinates, or is a wide sheet that mostly faces one way.
    """
    area, normal = face_areas_normals(mesh.pos, mesh.face)
    facing = (area @ normal).abs() / area.sum().clamp(min=1e-30)
    corners = mesh.pos[mesh.face[0]]
    extent = corners.amax(0) - corners.amin(0)
    if mesh.origin[0, :2].abs().max() > max(1e4, 20 * extent.max()):
        return 'scene', 2
    up = int(facing.argmax())
    if facing[up] > 0.15 and extent[up] < 0.6 * extent.max():
        return 'scene', up
    return 'shape', 2


def _turn(kind: str, up: int) -> list[Step]:
    if kind == 'shape':  # No mirror: users' classes may tell left from right.
        return [('RandomRotate3D', {'degrees': 180})]
    degrees = [180 * (axis == up) for axis in range(3)]
    return [
        ('RandomRotate3D', {'degrees': degrees}),
        ('RandomMirror', {'axis': (up + 1) % 3}),
    ]


def surfaceformer(data: Traits) -> Recipe:
    """SurfaceFormer, on whole shapes or on crops of scenes."""
    recipe = _for_scenes(data) if data.kind == 'scene' else _for_shapes()
    recipe = replace(recipe, lr=3e-3, weight_decay=0.05, muon=True, label_smoothing=0.1)
    if data.textured:
        recipe.options['texture'] = 4
        recipe.prepare.append(('TextureSamples', {}))
        recipe.augment.append(('TextureJitter', {}))
    return recipe


def _for_shapes() -> Recipe:
    return Recipe(
        'surfaceformer',
        'shape',
        'SurfaceFormer',
        {'pyramid_channels': ShapePyramid.channels},
        # On its own axes, a shape gets the same patches in any pose.
        prepare=[('OrientFaces', {}), ('AlignAxes', {})],
        augment=[
            ('RandomWarp', {'std': 0.1}),
            *_turn('shape', 2),
            ('RandomStretch', {'std': 0.25}),
            ('ShapePyramid', {'seed': None}),
        ],
        finish=[('ShapePyramid', {})],
        batch_size=2,
        bfloat16=False,
        views=8,
    )


def _for_scenes(data: Traits) -> Recipe:
    cells = [data.face_size * n for n in (2, 8, 32, 128)]
    return Recipe(
        'surfaceformer',
        'scene',
        'SurfaceFormer',
        {
            'pyramid_channels': ScenePyramid.channels,
            'in_channels': 2 * len(cells),
            'channels': (48, 64, 64),
            'encoder_layers': (2, 2, 1),
            'decoder_layers': (2, 1),
            'dropout': 0.2,
            'noise': 0.0,
        },
        prepare=[
            ('KMeansClusters', {'faces_per_cluster': 256}),
            ('LocalHeights', {'cells': cells, 'up': data.up}),
        ],
        augment=[
            ('RandomCrop', {'num_faces': 2048, 'strip': 0.7}),
            _turn('scene', data.up)[0],
            ('RandomStretch', {'std': 0.3}),
            ('RandomScale', {'scales': (0.7, 1.35)}),
            ('RandomFeatureScale', {'std': 0.35}),
            ('ScenePyramid', {'up': data.up, 'seed': None}),
        ],
        finish=[('ScenePyramid', {'up': data.up})],
        tile_clusters=64,
        tile_context=16,
        balance=0.75,
        bfloat16=False,
    )


def nomeformer(data: Traits) -> Recipe:
    """LG2 at a size that learns in minutes on a CPU."""
    kind, up = data.kind, data.up
    size: list[Step] = [('NormalizeArea', {})] * (kind == 'shape')
    clusters = {'faces_per_cluster': 64} if kind == 'scene' else {'num_clusters': 24}
    return Recipe(
        'nomeformer',
        kind,
        'NoMeFormer',
        {'variant': 'LG2', 'channels': 64, 'num_layers': 3},
        prepare=[*size, ('KMeansClusters', clusters)],
        augment=[
            ('RandomClusterCrop', {'num_clusters': 24}),
            # New clusters each time, or the model learns the old ones by heart.
            ('KMeansClusters', {**clusters, 'seed': None}),
            ('RandomStretch', {'std': 0.2}),
            *_turn(kind, up),
            ('RandomScale', {'scales': (0.83, 1.2)}),
            ('FaceGeomFeatures', {}),
            ('RandomFaceDrop', {'p': 0.5}),
        ],
        finish=[('FaceGeomFeatures', {})],
        tile_clusters=24,
        tile_context=12,
        weight_decay=0.05,
        balance=0.75,
        bfloat16=False,
    )


def nomeformer_large(data: Traits) -> Recipe:
    """LG2 at the paper's size, with 50 clusters a pass; it wants a GPU."""
    kind, small = data.kind, nomeformer(data)
    clusters = {'faces_per_cluster': 512} if kind == 'scene' else {'num_clusters': 50}
    changed = {'KMeansClusters': clusters, 'RandomClusterCrop': {'num_clusters': 50}}

    def resize(steps: list[Step]) -> list[Step]:
        return [(name, options | changed.get(name, {})) for name, options in steps]

    return replace(
        small,
        name='nomeformer-large',
        options={'variant': 'LG2'},
        prepare=resize(small.prepare),
        augment=resize(small.augment),
        tile_clusters=50,
        tile_context=25,
        lr=2e-4,
        bfloat16=True,
    )


def meshformer(data: Traits) -> Recipe:
    """MeshFormer on whole meshes.

    A token is its vertex alone: a few meshes are learnt by heart from the offsets of
    the paper's 16 neighbours.
    """
    kind, up, group = data.kind, data.up, {'group_size': 1}
    recipe = Recipe(
        'meshformer',
        kind,
        'MeshFormer',
        group,
        prepare=[
            ('NormalizeArea', {}),
            ('HeatKernelSignature', {}),
            (
                'GeodesicRadius',
                {'num_samples': 192 if kind == 'shape' else 2048, **group},
            ),
        ],
        augment=[('HeatKernelNoise', {}), ('GaussianJitter', {'std': 0.004})],
        batch_size=2,
        lr=2e-3,
    )
    if kind == 'scene':
        return replace(recipe, augment=[('HeatKernelNoise', {}), *_turn(kind, up)])
    pose: list[Step] = [
        ('AlignAxes', {}),
        ('RandomStretch', {'std': 0.3}),
        # Stretching may have changed which axis is the longest, as between shapes.
        ('AlignAxes', {'random_signs': True}),
        ('RandomRotate3D', {'degrees': 15}),
    ]
    return replace(recipe, augment=pose + recipe.augment, finish=[('AlignAxes', {})])


RECIPES: dict[str, Callable[[Traits], Recipe]] = {
    'surfaceformer': surfaceformer,
    'nomeformer': nomeformer,
    'nomeformer-large': nomeformer_large,
    'meshformer': meshformer,
}


def choose_recipe(
    meshes: list[MeshData],
    name: str | None = None,
    kind: str | None = None,
    texture: bool = True,
) -> Recipe:
    """The recipe for data like ``meshes``, unless ``name`` or ``kind`` is given."""
    if name not in (None, *RECIPES):
        raise ValueError(f'the model {name!r} is none of {", ".join(RECIPES)}')
    if kind not in (None, *KINDS):
        raise ValueError(f'the kind {kind!r} is none of {", ".join(KINDS)}')
    votes = [describe(mesh) for mesh in meshes]
    found, up = max(votes, key=votes.count)
    size = median(map(face_size, meshes)) or 1.0
    textured = texture and any(mesh.get('texture_paths') for mesh in meshes)
    return RECIPES[name or 'surfaceformer'](Traits(kind or found, up, size, textured))
