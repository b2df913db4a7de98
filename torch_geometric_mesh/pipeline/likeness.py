"""A summary of the training data's features, and how far a new mesh is from it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Self

import torch
from torch import Tensor
from torch_geometric.data import Data

from ..data import Pyramid
from ..nn import FeatureScaler

_MOST_NODES = 4096  # Of one tile.
_MOST_DEVIATIONS = 8  # As in SurfaceFormer, so that a few outliers weigh little.
_RIDGE = 0.05  # Keeps whitening from magnifying a direction that hardly varies.
_COLOR_WEIGHT = 0.5  # Colour changes with the light, and form does not.
# The limit is this many times the distance within which nine tenths of the training
# tiles have a neighbour.
_MARGIN = 1.25
# The lowest limit. Tiles that are few, or very alike, say little of what is usual.
_LEAST_LIMIT = 0.25


def node_features(sample: Data) -> Tensor | None:
    """Returns the features of some nodes of a tile that is ready for the network,
    ``[N, C]``. Those of a pyramid's second level depend little on the triangles.
    Without a pyramid they are ``x``, and without that there are none."""
    x = levels[:2][-1].x if (levels := Pyramid.view(sample)) else sample.get('x')
    if not isinstance(x, Tensor) or not x.numel():
        return None
    x = x[:: 1 + len(x) // _MOST_NODES]
    return x.reshape(len(x), -1).detach().to('cpu', torch.float32, copy=True)


@dataclass
class Likeness:
    r"""Measures how far a tile is from the training data.

    The nodes' features are scaled by :class:`nn.FeatureScaler`, and whitened. A tile's
    *profile* :math:`\mathbf{p}` is their means and standard deviations. Its distance is

    .. math::
        d = \min_{j,\, 0 \le t \le 1}
        \|\mathbf{p} - (1 - t)\, \mathbf{p}_i - t\, \mathbf{p}_j\| / \ell

    where :math:`\mathbf{p}_i` is the nearest training profile and :math:`\mathbf{p}_j`
    any other, since a tile may be part town and part water. The limit :math:`\ell`
    follows from the distances between the training profiles.

    Attributes:
        scaler: The state of the scaler.
        whitening: ``[C, C]``.
        profiles: The training profiles, ``[P, 2 C]``.
        limit: :math:`\ell`, as a root mean square over a profile's entries.
    """

    scaler: dict[str, Tensor]
    whitening: Tensor
    profiles: Tensor
    limit: float

    @classmethod
    def fit(
        cls,
        tiles: Sequence[Tensor],
        samples: Sequence[Tensor] = (),
        colors: Sequence[int] = (),
    ) -> Self:
        """Summarises the :func:`node_features` of training ``tiles``. Augmented
        ``samples`` add what else the network has learnt to take, such as small crops
        and coarser triangles. ``colors`` are the columns that describe colour."""
        scaler = FeatureScaler(columns := tiles[0].size(1))
        scaler.fit(x := torch.cat([*tiles]))
        covariance = _scaled(scaler, x).T.double().cov(correction=0).view(columns, -1)
        weight = torch.ones(columns)
        weight[[*colors]] = _COLOR_WEIGHT
        covariance *= weight[:, None] == weight  # Form and colour stay apart.
        inverse = (covariance + _RIDGE * torch.eye(columns)).inverse()
        whitening = torch.linalg.cholesky(inverse).float()
        whitening *= weight / weight.square().mean().sqrt()
        profiles = torch.stack(
            [_profile(scaler, whitening, x) for x in (*tiles, *samples)]
        )
        limit, own = _LEAST_LIMIT, profiles[: len(tiles)]
        if len(own) > 1:
            nearest = _distances(own, own).fill_diagonal_(torch.inf).amin(1)
            limit = max(limit, _MARGIN * float(nearest.quantile(0.9)))
        return cls(dict(scaler.state_dict()), whitening, profiles, limit)

    def __call__(self, x: Tensor) -> float:
        """Returns the distance of a tile with the :func:`node_features` ``x``."""
        scaler = FeatureScaler(len(self.whitening))
        scaler.load_state_dict(self.scaler)
        profile = _profile(scaler, self.whitening, x)
        nearest = self.profiles[_distances(profile[None], self.profiles).argmin()]
        ways = self.profiles - nearest
        share = ways @ (profile - nearest) / ways.square().sum(1).clamp(min=1e-12)
        mixtures = nearest + share.clamp(0, 1)[:, None] * ways
        return float(_distances(profile[None], mixtures).min()) / self.limit


def mean_distance(parts: Iterable[tuple[float | None, float]]) -> float | None:
    """Returns the distance of a whole, from the distance and the size of each part."""
    known = [(far, size) for far, size in parts if far is not None and size > 0]
    return fmean(*zip(*known)) if known else None


def _scaled(scaler: FeatureScaler, x: Tensor) -> Tensor:
    return scaler(x).nan_to_num().clamp(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)


def _profile(scaler: FeatureScaler, whitening: Tensor, x: Tensor) -> Tensor:
    return torch.cat(torch.std_mean(_scaled(scaler, x) @ whitening, 0, correction=0))


def _distances(a: Tensor, b: Tensor) -> Tensor:
    return torch.cdist(a, b) / a.size(1) ** 0.5
