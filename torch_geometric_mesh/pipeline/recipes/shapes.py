import math
from typing import Any

import torch
import torch_geometric.transforms as T

from ... import transforms as MT
from ...nn import SurfaceFormer
from ..cleanup import CleanParts
from ..preparation import raw_inputs
from ..recipe import Recipe
from ._shape_survey import Parts, Sketch, survey_parts, survey_sides, survey_template
from .traits import Traits

_LEAST_FACES = 512
_MOST_FACES = 10_000
_PATCHES_A_PART = 6
_MAX_CRUMB = 1e-3  # Of a shape's area.
_RIGID = 0.6  # The share of labels that a template must foretell.


def for_shapes(data: Traits) -> Recipe:
    """SurfaceFormer on stand-ins of whole shapes, sized to the data and the budget."""
    repair = MT.RepairSurface('shape')
    sizes = [mesh.num_nodes for mesh in data.meshes] or [_MOST_FACES]
    faces = min(max(*sizes, _LEAST_FACES), _MOST_FACES)
    # Colours and inputs can mark a border on a plane, which then needs faces.
    evenness = 1e-2 if data.colors or data.inputs else 1e-5
    simplify = MT.Simplify(faces, evenness=evenness)
    stand_in = T.Compose([raw_inputs, repair, simplify, MT.AlignAxes()])
    meshes = [stand_in(mesh) for mesh in data.meshes if mesh.y is not None]
    parts = survey_parts(meshes) if meshes else Parts(1, 0)
    has_many_parts = _PATCHES_A_PART * parts.count > 256
    counts = (768, 64) if has_many_parts else (256, 48)

    match: list[Any] = []
    channels = list(MT.ShapePyramid.channels)
    sketches = list(map(Sketch.of, meshes))
    # Colours and inputs may be what tells the sides apart, and a mirror keeps them.
    is_plain = not (data.colors or data.inputs)
    sides = survey_sides(sketches, data.num_classes) if is_plain else None
    if sketches and (has_many_parts or (sides and data.num_meshes < 16)):
        template, score = survey_template(sketches, symmetric=bool(sides))
        if score >= _RIGID:
            match = [MT.MatchTemplate(torch.from_numpy(template))]
            channels[1:] = [n + MT.TemplateFeatures().channels for n in channels[1:]]
    return Recipe(
        'surfaceformer',
        'shape',
        SurfaceFormer,
        {
            'pyramid_channels': tuple(channels),
            'in_channels': data.input_channels,
            'texture': 4 if data.colors else 0,
            'channels': (48, 96, 96) if has_many_parts else (32, 64, 96),
        },
        prepare=[
            repair,
            *data.color_steps(),
            *data.input_steps(),
            simplify,
            # On its own axes, a shape gets the same patches in any pose.
            MT.AlignAxes(),
            *match,
        ],
        augment=[
            MT.RandomSimplify(0.25, 0.6 if faces > 2000 else 0.15, evenness),
            *([MT.RandomSwapSides(sides)] if sides else []),
            MT.RandomWarp(0.03 if has_many_parts else 0.1),
            *data.turn_steps(),
            MT.RandomStretch(0.05 if has_many_parts else 0.25),
            MT.ShapePyramid(*counts, seed=None),
            *([MT.TemplateFeatures(std=0.03, drop=0.1)] if match else []),
            *([MT.TextureJitter()] if data.colors else []),
        ],
        finish=[MT.ShapePyramid(*counts), *([MT.TemplateFeatures()] if match else [])],
        views=8,
        cleanup=[_cleanup(parts, faces, bool(data.colors))] if meshes else [],
        colors=data.colors,
        batch_size=data.batch_size(1 if has_many_parts else 2),
        lr=3e-3,
        weight_decay=0.05,
        muon=True,
        label_smoothing=0.1,
    )


def _cleanup(parts: Parts, faces: int, colors: bool) -> CleanParts:
    """A border may move by a twelfth of a typical part's width."""
    reach = min(math.sqrt(faces / parts.count) / 12, 2.5)
    return CleanParts(reach, 0, min(parts.least_share, _MAX_CRUMB), colors)
