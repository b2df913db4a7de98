from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from tqdm import tqdm

from ..data import MeshData
from ..geometry import face_centroids, weld_vertices
from ..io import write_mesh
from ..utils.arrays import Array
from ..utils.files import PathLike
from ._download import new_folder
from ._town_shapes import SHRUB, TILE, TREE, Patch, Town
from .base import SPLITS
from .cache import Source
from .hessigheim3d import Hessigheim3D

# How each class looks from the air: red, green, blue and grain.
_LOOKS = np.array(
    [
        (104, 134, 66, 12),
        (126, 126, 128, 5),
        (110, 112, 140, 4),
        (104, 98, 94, 6),
        (156, 84, 66, 12),
        (204, 196, 178, 6),
        (72, 108, 54, 20),
        (62, 100, 50, 24),
        (146, 122, 94, 14),
        (168, 162, 150, 9),
        (134, 96, 84, 9),
    ],
    np.float32,
)
_PIXELS = 4  # Along each side of a grid cell.
_SURFACE = 4700.0  # About the square metres in a tile.


class SyntheticTown(Hessigheim3D):
    """A seeded synthetic town, written in H3D's layout and read by its loader.

    It has H3D's 11 classes, two atlases a tile, UTM coordinates, vertices split at
    seams, non-manifold edges and unlabelled faces. It is far simpler than a real
    town: scores on it show that a pipeline works, and nothing more.

    Args:
        num_tiles: How many tiles of 52 x 52 m train, validate and test.
        faces_per_tile: About how many faces each has.
        seed: The same seed gives the same files.

    See :class:`MeshDataset` for the other arguments.
    """

    def __init__(
        self,
        root: PathLike,
        *args: Any,
        num_tiles: tuple[int, int, int] = (6, 2, 1),
        faces_per_tile: int = 20_000,
        seed: int = 0,
        **kwargs: Any,
    ) -> None:
        self.num_tiles, self.faces_per_tile, self.seed = num_tiles, faces_per_tile, seed
        # Each town has a folder of its own, never that of real data.
        name = '-'.join(map(str, ['synthetic', *num_tiles, faces_per_tile, seed]))
        super().__init__(Path(root, name), *args, **kwargs)

    def sources(self) -> list[Source]:
        if not Path(self.raw_dir).exists():
            with new_folder(Path(self.raw_dir)) as scratch:
                self._generate(scratch / f'Epoch_{self.epoch}/Mesh/per_tile')
        return super().sources()

    def _generate(self, folder: Path) -> None:
        tiles = [(s, i) for s, count in enumerate(self.num_tiles) for i in range(count)]
        quiet = None if self.log else True
        for split, number in tqdm(tiles, 'Writing the synthetic town', disable=quiet):
            corner = (513_820 + TILE * number, 5_426_730 + TILE * split, 230.0)
            name = f'{corner[0] // 10:.0f}_{corner[1] // 10:.0f}_20'
            rng = np.random.default_rng([self.seed, split, number])
            tile = folder / SPLITS[split] / name
            tile.mkdir(parents=True)
            mesh = _tile(tile, corner, self.faces_per_tile, rng)
            labelled = MeshData.from_coordinates(
                mesh.file_pos, mesh.face, y=mesh.pop('y')
            )
            write_mesh(mesh, tile / f'{name}.obj')
            write_mesh(labelled, tile / f'{name}_labeled.obj', palette=self.palette)


def _tile(
    folder: Path, corner: tuple, faces: int, rng: np.random.Generator
) -> MeshData:
    town = Town((2 * _SURFACE / faces) ** 0.5, rng)
    atlases = [town.patches[:1], town.patches[1:]]
    paths = [str(folder / f'{folder.name}_{i}.jpg') for i in range(len(atlases))]
    parts, count = [], 0
    for number, (patches, path) in enumerate(zip(atlases, paths)):
        for patch, vertex_uv in zip(patches, _paint(patches, path, rng)):
            face, y = _triangles(patch)
            points = patch.points.reshape(-1, 3)
            parts.append((points, face + count, y, vertex_uv[face], 0 * y + number))
            count += len(points)
    pos, face, y, uv, texture_id = map(np.concatenate, zip(*parts))

    # Noise and terrain move all copies of a vertex together.
    pos = pos.round(4)
    weld = weld_vertices(pos).numpy()
    roughness = np.full((len(pos), 1), 0.02)
    roughness[face[np.isin(y, (SHRUB, TREE))]] = 0.15
    noise = town.cell * roughness * rng.standard_normal(pos.shape)
    centroid = face_centroids(torch.from_numpy(pos), torch.from_numpy(face.T)).numpy()
    y[centroid[:, 0] > 0.9 * TILE] = -1  # As where H3D's laser scan ends.
    pos = pos + noise[weld] + corner
    pos[:, 2] += 1.5 * np.sin(pos[:, 0] / 31) + np.cos(pos[:, 1] / 23)
    return MeshData.from_coordinates(
        pos.round(4),
        face.T,
        y=torch.from_numpy(y),
        uv=torch.from_numpy(uv).float(),
        texture_id=torch.from_numpy(texture_id),
        texture_paths=paths,
    )


def _triangles(patch: Patch) -> tuple[Array, Array]:
    rows, columns = patch.label.shape
    a = np.arange((rows + 1) * (columns + 1)).reshape(rows + 1, -1)[:-1, :-1][
        patch.keep
    ]
    b = a + columns + 1
    face = np.stack([a, b, b + 1, a, b + 1, a + 1], 1).reshape(-1, 3)
    return face, patch.label[patch.keep].repeat(2)


def _paint(patches: list[Patch], path: str, rng: np.random.Generator) -> list[Array]:
    """Packs the patches into one atlas, row by row; returns their points' UVs."""
    sizes = np.array([patch.label.shape for patch in patches]) * _PIXELS
    width = max(sizes[:, 1].max(), int(sizes.prod(1).sum() ** 0.5))
    places = np.zeros_like(sizes)
    top = left = height = 0
    for i in np.argsort(-sizes[:, 0], kind='stable'):
        if left + sizes[i, 1] > width:
            top, left = height, 0
        places[i] = top, left
        left, height = left + sizes[i, 1], max(height, top + sizes[i, 0])

    image, uvs = np.zeros((height, width, 3), np.uint8), []
    for patch, (top, left), (rows, columns) in zip(patches, places, sizes):
        look = _LOOKS[patch.label.repeat(_PIXELS, 0).repeat(_PIXELS, 1)]
        grain = look[..., 3:] * rng.standard_normal((rows, columns, 1), np.float32)
        color = look[..., :3] * rng.uniform(0.8, 1.2) + rng.normal(0, 6, 3) + grain
        image[top : top + rows, left : left + columns] = color.clip(0, 255)
        row, column = np.indices(patch.points.shape[:2]).reshape(2, -1) * _PIXELS
        uvs.append(np.stack([(left + column) / width, 1 - (top + row) / height], 1))
    Image.fromarray(image).save(path, quality=90)
    return uvs
