from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy import ndimage
from tqdm import tqdm

from ..data import MeshData
from ..geometry import face_centroids, weld_vertices
from ..io import write_mesh
from ..utils.arrays import Array
from ..utils.files import PathLike
from ._download import new_folder
from ._town_looks import cell_colors, paint
from ._town_shapes import SHRUB, TILE, TREE, Patch, Town, waves
from .base import SPLITS
from .cache import Source
from .hessigheim3d import Hessigheim3D

_SURFACE = 4000.0  # A tile's square metres, less those of merged cells.


class SyntheticTown(Hessigheim3D):
    """A seeded synthetic town, written in H3D's layout and read by its loader.

    It has H3D's 11 classes, two atlases a tile, UTM coordinates, vertices split at
    seams, non-manifold edges and unlabelled faces. Like a photogrammetric mesh, it has
    irregular triangles, noise, rounded corners, shadows, and colours and forms that
    classes share. It is still far simpler than a real town, and scores on it are
    higher.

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
        # Each town has a folder of its own, never that of real data. The number in
        # its name changes whenever the same arguments give another town.
        name = '-'.join(map(str, ['synthetic3', *num_tiles, faces_per_tile, seed]))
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
    colors = cell_colors(town.patches, town.cell, rng)
    atlases = [slice(1), slice(1, None)]
    paths = [str(folder / f'{folder.name}_{i}.jpg') for i in range(len(atlases))]
    parts, count = [], 0
    for number, (atlas, path) in enumerate(zip(atlases, paths)):
        patches = town.patches[atlas]
        for patch, vertex_uv in zip(patches, paint(patches, colors[atlas], path, rng)):
            points, face, y = _triangles(patch, rng)
            parts.append((points, face + count, y, vertex_uv[face], 0 * y + number))
            count += len(points)
    pos, face, y, uv, texture_id = map(np.concatenate, zip(*parts))

    centroid = face_centroids(torch.from_numpy(pos), torch.from_numpy(face.T)).numpy()
    pos = _reconstructed(pos.round(4), face, y, town.cell, rng) + corner
    y[centroid[:, 0] > 0.9 * TILE] = -1  # As where H3D's laser scan ends.
    pos[:, 2] += 1.5 * np.sin(pos[:, 0] / 31) + np.cos(pos[:, 1] / 23)
    return MeshData.from_coordinates(
        pos.round(4),
        face.T,
        y=torch.from_numpy(y),
        uv=torch.from_numpy(uv).float(),
        texture_id=torch.from_numpy(texture_id),
        texture_paths=paths,
    )


def _triangles(patch: Patch, rng: np.random.Generator) -> tuple[Array, Array, Array]:
    """Cuts a patch into triangles of uneven size and shape: points, faces, labels."""
    points, label, keep = patch
    rows, columns = label.shape
    ids = np.arange((rows + 1) * (columns + 1)).reshape(rows + 1, -1)
    # Other patches join this one at its rim and where its class changes.
    kind = np.pad(np.where(keep, label, -1), 1, constant_values=-1)
    around = np.stack([kind[:-1, :-1], kind[1:, :-1], kind[:-1, 1:], kind[1:, 1:]])
    free = (around == around[0]).all(0) & (around[0] >= 0)

    slide = free[..., None] * rng.uniform(-0.3, 0.3, (2, *ids.shape, 1))
    points = points + sum(s * np.gradient(points, axis=k) for k, s in enumerate(slide))
    # Some blocks of 2 x 2 free points merge into one.
    block = ndimage.minimum_filter(free, 2, mode='constant', origin=-1)[::2, ::2]
    block &= rng.random(block.shape) < 0.25
    i, j = np.indices(ids.shape)
    ids = np.where(block[i // 2, j // 2], ids[i // 2 * 2, j // 2 * 2], ids)

    ring = np.stack([ids[:-1, :-1], ids[1:, :-1], ids[1:, 1:], ids[:-1, 1:]], -1)[keep]
    ring = np.where(rng.random((len(ring), 1)) < 0.5, ring, np.roll(ring, 1, 1))
    face = ring[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)
    whole = (face != np.roll(face, 1, 1)).all(1)
    return points.reshape(-1, 3), face[whole], label[keep].repeat(2)[whole]


def _reconstructed(
    pos: Array, face: Array, y: Array, cell: float, rng: np.random.Generator
) -> Array:
    """Rounds corners and adds dents and noise, to all copies of a vertex alike."""
    weld = weld_vertices(pos).numpy()
    corner = weld[face].ravel()
    pull = (pos[face].mean(1, keepdims=True) - pos[face]).reshape(-1, 3)
    count = np.bincount(corner, minlength=len(pos)).clip(1)
    move = np.stack([np.bincount(corner, p, len(pos)) / count for p in pull.T], 1) / 2
    roughness = np.ones((len(pos), 1))
    roughness[weld[face[np.isin(y, (SHRUB, TREE))]]] = 3
    dents = np.stack([waves(pos, 3, rng) for _ in range(3)], 1)
    move += roughness * (0.07 * dents + 0.05 * cell * rng.standard_normal(pos.shape))
    return pos + move[weld]
