import numpy as np
from scipy.spatial import cKDTree
from torch import Tensor

from ..utils.arrays import mesh_arrays, to_array
from .faces import areas_normals, face_centroids

_TRIALS = 3000  # The number of random steps.


def border_chance(pos: Tensor, face: Tensor, y: Tensor, distance: float) -> float:
    """Estimates the probability that a step of length ``distance`` from a random
    labelled point ends on another label, or on none. It measures how fine the labelled
    parts are.

    Shapes:
        pos ``[V, 3]``, face ``[3, F]``, y ``[F]``
    """
    (points, faces), labels = mesh_arrays(pos, face), to_array(y)
    area, normal = areas_normals(points, faces)
    weight, rng = area * (labels >= 0), np.random.default_rng(0)
    if not weight.sum() > 0:
        return 0.0
    chosen = rng.choice(len(weight), _TRIALS, p=weight / weight.sum())
    mix = rng.dirichlet(np.ones(3), _TRIALS).T[:, :, None]
    start = (mix * points[faces[:, chosen]]).sum(0)
    step = np.cross(normal[chosen], rng.standard_normal((_TRIALS, 3)))
    step *= distance / (np.linalg.norm(step, axis=1, keepdims=True) + 1e-12)
    centroids = to_array(face_centroids(pos, face))
    tree = cKDTree(centroids, 64, compact_nodes=False, balanced_tree=False)
    here, there = (labels[tree.query(p)[1]] for p in (start, start + step))
    return float((here != there).mean())
