"""Synthetic scenes with z up, as trimesh meshes."""

import numpy as np
import trimesh
from meshes import grid


def box(low, high, without=()):
    """A box that points out, less the sides whose normals are listed."""
    mesh = trimesh.creation.box(bounds=[low, high])
    for normal in without:
        mesh.update_faces(mesh.face_normals @ normal < 0.5)
    return mesh


def scanned(parts, size, noise, rng):
    """The parts as one mesh of small, rough triangles."""
    mesh = trimesh.util.concatenate(parts)
    mesh = trimesh.Trimesh(
        *trimesh.remesh.subdivide_to_size(mesh.vertices, mesh.faces, size)
    )
    mesh.vertices += rng.normal(0, noise, mesh.vertices.shape)
    return mesh


def room(seed=0, ceiling=True, size=None):
    """Cupboards along the walls, and tables and beds on the floor."""
    rng = np.random.default_rng(seed)
    size = np.array(size or rng.uniform((3, 3, 2.4), (8, 6, 3.2)))
    shell = box((0, 0, 0), size, [] if ceiling else [(0, 0, 1)])
    shell.invert()
    parts = [shell]
    for number in range(rng.integers(4, 9)):
        extent = rng.uniform((0.4, 0.4, 0.4), (1.5, 1.2, 2 if number < 2 else 1))
        low = rng.uniform(0.02, size - extent - 0.02) * (1, 1, 0)
        if number < 3:
            low[rng.integers(2)] = 0.02
        parts.append(box(low, low + extent, [(0, 0, -1)]))
    return scanned(parts, 0.8, 0.004, rng)


def facade(seed=0, pavement=True):
    """A wall that faces -y, with rows of sunken windows and perhaps balconies."""
    rng = np.random.default_rng(seed)
    columns, storeys = rng.integers((3, 2), (9, 6))
    x = np.cumsum([0, *[0.9, 0.01, 1.2, 0.01, 0.9] * columns])
    z = np.cumsum([0, *[0.9, 0.01, 1.5, 0.01, 0.7] * storeys])
    i, j = np.indices((len(x), len(z))).reshape(2, -1)
    depth = rng.uniform(0.1, 0.3) * (np.isin(i % 5, (2, 3)) & np.isin(j % 5, (2, 3)))
    pos = np.stack([x[i], depth, z[j]], 1)
    parts = [trimesh.Trimesh(pos, grid(len(x) - 1, len(z) - 1).face.T.numpy())]
    for i, j in rng.integers((0, 1), (columns, storeys), (rng.integers(4), 2)):
        low = np.array([x[5 * i] + 0.5, -1, z[5 * j]])
        parts.append(box(low, low + np.array([2, 1, 0.9]), [(0, 1, 0)]))
    if pavement:
        strip = box((0, -rng.uniform(1.5, 4), -1), (x[-1], 0, 0))
        strip.update_faces(strip.face_normals[:, 2] > 0.5)
        parts.append(strip)
    return scanned(parts, 2.0, 0.002, rng)


def hillside(seed=0, slope=0.4, houses=8, round_outline=False):
    """Rolling ground that climbs along x, with houses that stand upright on it."""
    rng = np.random.default_rng(seed)

    def height(x, y):
        return slope * x + np.sin(x / 9 + seed) + np.cos(y / 7)

    plane = grid(30, 30)
    x, y, _ = 2.0 * plane.pos.double().numpy().T
    parts = [trimesh.Trimesh(np.stack([x, y, height(x, y)], 1), plane.face.T.numpy())]
    if round_outline:
        parts[0].update_faces(np.hypot(*(parts[0].triangles_center[:, :2] - 30).T) < 29)
    for x, y in rng.uniform(12, 48, (houses, 2)):
        size = rng.uniform((2, 2, 4), (4, 4, 8))
        house = box(size * (-1, -1, -0.2), size, [(0, 0, -1)])
        turn = trimesh.transformations.rotation_matrix(rng.uniform(0, 3), (0, 0, 1))
        parts.append(
            house.apply_transform(turn).apply_translation((x, y, height(x, y)))
        )
    return trimesh.util.concatenate(parts)
