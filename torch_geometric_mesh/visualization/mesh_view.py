import base64
import html
import json
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
import torch
from plotly.offline import get_plotlyjs
from torch import Tensor
from torch_geometric.data import Data

from ..data import MeshData, as_mesh
from ..io import label_colors
from ..io.convert import polygon_starts
from ..io.palette import Palette, label_names
from ..transforms import TextureStats
from ..utils.arrays import Array
from ..utils.files import PathLike, atomic_write

MAX_FACES = 3_000_000

_TEXTURE_FACES = 250_000  # Large faces are cut up to about this many, to show detail.
_GREY = (150, 150, 150)
_VERDICTS = {'unlabelled': _GREY, 'right': (120, 190, 230), 'wrong': (220, 50, 30)}


class MeshView:
    """An offline page on which to turn a mesh and switch between its colourings.

    It has a button for each of the texture, the labels ``y``, their errors and
    ``confidence`` that there is. A notebook shows it in place.

    Args:
        data: The mesh.
        truth: The true labels ``[F]``, which add the errors.
        title: The page's heading.
        palette: An RGB colour, in 0..255, for each class.
    """

    def __init__(
        self,
        data: Data,
        truth: Tensor | None = None,
        title: str = 'Mesh',
        palette: Palette | None = None,
    ) -> None:
        mesh = as_mesh(data).cpu()
        if mesh.num_nodes > MAX_FACES:
            raise ValueError(
                f'the mesh has {mesh.num_nodes:,} faces, and a page shows at most '
                f'{MAX_FACES:,}; view a tile of it, or open the PLY in a mesh viewer'
            )
        layers = [_texture(mesh)] if mesh.get('texture_paths') else []
        if 'y' in mesh and mesh.level('y') == 'face':
            layers.append(_labels(mesh.y, mesh.get('class_names', []), palette))
            if truth is not None:
                layers.append(_errors(mesh, truth.cpu()))
        elif truth is not None:
            raise ValueError('the mesh has no labels to compare with the truth')
        if 'confidence' in mesh:
            layers.append(_confidence(mesh.confidence))
        self.content = {
            'title': title,
            'pos': _encode(mesh.pos.numpy(), '<f4'),
            'face': _encode(mesh.face.numpy(), '<u4'),
            'layers': layers
            or [_layer('surface', np.tile(_GREY, (mesh.num_nodes, 1)))],
        }

    def html(self) -> str:
        # With no '<' left in it, no name can end the script element.
        content = json.dumps(self.content).replace('<', '\\u003c')
        page = files(__package__).joinpath('view.html').read_text('utf-8')
        head, middle, tail = page.split('/*INSERT*/')
        return head + get_plotlyjs() + middle + content + tail

    def save(self, path: PathLike) -> Path:
        with atomic_write(path) as file:
            file.write(self.html().encode())
        return Path(path)

    def _repr_html_(self) -> str:
        style = 'width: 100%; height: 600px; border: 0'
        return f'<iframe style="{style}" srcdoc="{html.escape(self.html())}"></iframe>'


def _encode(values: Array, dtype: str) -> str:
    return base64.b64encode(values.astype(dtype).tobytes()).decode()


def _layer(
    name: str, colors: Array, legend: Sequence = (), **extra: Any
) -> dict[str, Any]:
    entries = [(text, np.asarray(color).tolist()) for text, color in legend]
    return {'name': name, 'colors': _encode(colors, 'u1'), 'legend': entries, **extra}


def _labels(
    y: Tensor, class_names: Sequence[str], palette: Palette | None
) -> dict[str, Any]:
    ids, inverse = y.clamp(min=-1).unique(return_inverse=True)
    colors = np.where(ids.numpy()[:, None] < 0, _GREY, label_colors(ids, palette))
    legend = list(zip(label_names(ids.tolist(), class_names), colors))
    return _layer('labels', colors[inverse.numpy()], legend)


def _errors(mesh: MeshData, truth: Tensor) -> dict[str, Any]:
    y = mesh.y
    if truth.shape != y.shape:
        raise ValueError(f'the truth has {len(truth)} labels for {len(y)} faces')
    verdict = (truth >= 0) * (1 + (y != truth))
    faces = verdict[polygon_starts(mesh)] if 'polygon' in mesh else verdict
    counts = faces.bincount(minlength=3).tolist()
    legend = [
        (f'{k}: {n:,}', color) for (k, color), n in zip(_VERDICTS.items(), counts)
    ]
    return _layer('errors', np.array([*_VERDICTS.values()])[verdict.numpy()], legend)


def _confidence(confidence: Tensor) -> dict[str, Any]:
    def colors(values: Array) -> Array:
        return matplotlib.colormaps['viridis'](values, bytes=True)[:, :3]

    marks = np.linspace(1, 0, 5)
    legend = [(f'{mark:.0%}', color) for mark, color in zip(marks, colors(marks))]
    return _layer('confidence', colors(confidence.float().numpy()), legend)


def _texture(mesh: MeshData) -> dict[str, Any]:
    """Cuts every face into n x n, and gives each piece its pixels' mean colour."""
    n = int(np.clip((_TEXTURE_FACES / mesh.num_nodes) ** 0.5, 1, 64))
    cells = [(i, j) for i in range(n) for j in range(n - i)]
    pieces = [[(i, j), (i + 1, j), (i, j + 1)] for i, j in cells]
    pieces += [
        [(i + 1, j), (i + 1, j + 1), (i, j + 1)] for i, j in cells if i + j < n - 1
    ]
    steps = torch.tensor(pieces) / n
    weights = torch.cat([1 - steps.sum(2, keepdim=True), steps], dim=2)  # [n * n, 3, 3]

    fine = MeshData(
        pos=mesh.pos, face=mesh.face.repeat_interleave(n * n, 1), weld=mesh.weld
    )
    fine.uv = (weights @ mesh.uv[:, None]).flatten(0, 1)
    fine.texture_id = mesh.texture_id.repeat_interleave(n * n)
    fine.texture_paths = mesh.texture_paths
    colors = (TextureStats()(fine).tex[:, :3] * 255).round()
    colors[fine.texture_id < 0] = torch.tensor(_GREY).float()
    return _layer('texture', colors.numpy(), weights=weights.flatten().tolist())
