"""Turns each place of a site into a graph of nodes with features."""

from collections.abc import Callable, Container, Sequence
from functools import cache, cached_property
from statistics import median
from typing import Any, NamedTuple

import numpy as np
import torch

from ... import transforms as MT
from ...data import MeshData
from ...io.convert import surface_mesh
from ...io.site import Place, Region, Site, Surface
from ...io.texture import texture_file
from ...pipeline.plan import Plan
from ...pipeline.preparation import face_size
from ...pipeline.suitability import check_textures
from ...utils.arrays import Array
from ...utils.cache import cached
from ...utils.errors import naming
from ...utils.files import PathLike
from ...utils.fingerprint import fingerprint
from ...utils.kernel import thread_stream
from ...utils.outputs import file_digest
from .face_nodes import constructed_nodes, shape_nodes, shape_template
from .locate import ByCell, ByFace
from .nodes import Nodes
from .planning import has_colors
from .scan_nodes import PERIOD, Patches, joined_patches, region_patches

_SAMPLE = 8000  # About how many nodes the means and deviations are taken from.
_COMPONENTS = 48  # The principal components of the image features that are kept.
_REGION, _MARGIN = 512, 32  # The longest side of a region, and its margin, in cells.
_AT_ONCE = 3  # The most regions whose features are computed side by side.


class Graph(NamedTuple):
    """The nodes of a place, in its local coordinates.

    Attributes:
        nodes: The nodes.
        locate: Returns the node of each triangle of any surface of the place.
        key: A digest of the surface that the nodes were made from.
        raw: For a scan, the nodes' ``raw`` statistics; see :class:`Patches`.
    """

    nodes: Nodes
    locate: Callable[[Surface], Array]
    key: str
    raw: Array = np.empty((0, 0))


class Describer:
    """Computes the features of a site, region by region.

    Args:
        site: The site.
        plan: How nodes are made; see :func:`plan_completion`.
        encoder: The pretrained ResNet for coloured meshes, if any.
        hidden: The sources of values that must not be looked at.
        folder: The cache.
    """

    def __init__(
        self,
        site: Site,
        plan: Plan,
        encoder: PathLike | None,
        hidden: Container[str],
        folder: PathLike | None,
    ) -> None:
        self._site, self._plan, self._colors = site, plan, has_colors(site, hidden)
        self._hidden, self._folder = hidden, folder
        self._encoder = self._template = None
        if self._colors and encoder is not None and encoder != 'none':
            self._encoder = MT.ImageEncoder.pretrained(encoder)
        if plan.template and plan.faces:
            first = surface_mesh(site.places[0].read(site.places[0].finest[0]))
            self._template = shape_template(first, plan.faces)
        sizes = plan.cell_size, plan.turns, plan.faces
        options = sizes, self._colors, self._encoder, self._template
        self._options = fingerprint(options)
        self._digest = cache(file_digest)

    def __call__(self, progress: Callable[[int, int], object] | None) -> list[Graph]:
        """Returns each place's graph. ``progress(done, total)`` counts the regions."""
        places, side = self._site.places, self._plan.cell_size or 0
        jobs: Sequence[Any] = places
        if is_scan := side > 0:
            cut = (x.regions(_MARGIN * side, side, side=_REGION * side) for x in places)
            grids = [_Grid.of(place, own, side) for place, own in zip(places, cut)]
            jobs = [(grid, region) for grid in grids for region in grid.regions]
        parts: list[Any] = []
        for part in thread_stream(
            self._scan if is_scan else self._faces, jobs, _AT_ONCE
        ):
            parts.append(part)
            if progress is not None:
                progress(len(parts), len(jobs))
        if not is_scan:
            nodes = _on_one_scale([graph.nodes for graph in parts])
            return [graph._replace(nodes=own) for graph, own in zip(parts, nodes)]

        keys, patches = zip(*parts)
        del parts
        patches = _on_one_scale(patches)
        graphs, done = [], 0
        for grid in grids:
            own = slice(done, done := done + len(grid.regions))
            graphs.append(grid.graph(patches[own], fingerprint(keys[own])))
        return graphs

    @cached_property
    def _face_size(self) -> float:
        places = self._site.places
        return median(face_size(surface_mesh(x.whole())) for x in places) or 1

    def _seen(self, surface: Surface, place: Place) -> tuple[Surface, str]:
        """Returns what may be looked at of a surface, and a digest of that, which does
        not depend on its files or labels."""
        surface = surface.without(self._hidden)
        check_textures(MeshData(texture_paths=surface.texture_paths), place.path, True)
        # The path of an embedded image is that of its mesh file, followed by a number.
        images = [
            (self._digest(file := texture_file(path)), path.removeprefix(file))
            for path in surface.texture_paths
        ]
        texture = (surface.uv, surface.texture_id, images) if images else None
        color = surface.vertex_values.get('color')
        return surface, fingerprint((surface.pos, surface.face, texture, color))

    def _faces(self, place: Place) -> Graph:
        faces = self._plan.faces  # Only a shape is simplified.
        whole = place.read(place.finest[0]) if faces else place.whole()
        if not len(whole):
            raise ValueError(f'{place.path}: the mesh has no faces')
        surface, key = self._seen(whole, place)
        side = 0 if faces else self._face_size

        def compute() -> list[Array]:
            mesh = surface_mesh(surface)
            if faces:
                options = self._colors, self._encoder, self._template
                nodes, source = shape_nodes(mesh, faces, *options)
            else:
                nodes, source = constructed_nodes(mesh, side)
            return [*nodes, source]

        with naming(place.path):
            *nodes, source = cached(self._folder, (key, self._options, side), compute)
        return Graph(Nodes(*nodes), ByFace(surface.pos, surface.face, source), key)

    def _scan(self, job: tuple['_Grid', Region]) -> tuple[str, Patches | None]:
        grid, region = job
        surface, key = self._seen(region.read(), region.place)
        if not len(surface):
            return key, None
        core = grid.core(region)

        def compute() -> Patches:
            mesh = surface_mesh(surface)
            pos = torch.from_numpy((surface.pos - grid.origin) / grid.side).float()
            mesh.pos, mesh.origin = pos, torch.zeros_like(mesh.origin)
            del mesh.file_pos
            return region_patches(mesh, core, self._encoder, self._plan.turns or 1)

        with naming(region.place.path):
            seen = key, self._options, grid.origin, core
            return key, Patches(*cached(self._folder, seen, compute))


class _Grid(NamedTuple):
    """The cells of a place, which do not depend on how it is cut into tiles."""

    regions: list[Region]
    origin: Array
    side: float

    @classmethod
    def of(cls, place: Place, regions: list[Region], side: float) -> '_Grid':
        if not regions:
            raise ValueError(f'{place.path}: the mesh has no faces')
        points = [extent.points for extent in place.extents(regions[0].level)]
        # On a coarse lattice, nearly every cut gets the same origin, and so the same
        # rounding of its coordinates.
        middle, period = np.median(np.concatenate(points), 0), 64 * PERIOD * side
        return cls(regions, np.round(middle / period) * period, side)

    def core(self, region: Region) -> Array:
        """A region's rectangle in cells. At the rim of the place it has no end."""
        boxes, box = np.array([other.box for other in self.regions]), region.box
        is_rim = box == [boxes[:, 0].min(0), boxes[:, 1].max(0)]
        return (
            np.where(is_rim, [[-np.inf], [np.inf]], box - self.origin[:2]) / self.side
        )

    def graph(self, parts: Sequence[Patches | None], key: str) -> Graph:
        filled = [*filter(None, parts)]
        nodes, cells, node, center = joined_patches(filled)
        nodes = nodes._replace(
            center=nodes.center * self.side + self.origin,
            area=nodes.area * self.side**2,
            border=nodes.border * self.side,
        )
        locate = ByCell(self.origin, self.side, cells, node, center)
        return Graph(nodes, locate, key, np.concatenate([x.raw for x in filled]))


def _on_one_scale(parts: Sequence[Any]) -> Any:
    """Standardises each statistic over all nodes or patches, and replaces the image
    features by their principal components, whose variances sum to 1."""
    some = [*filter(None, parts)]
    step = 1 + sum(len(part.area) for part in some) // _SAMPLE
    x = np.concatenate([part.x[::step] for part in some])
    mean, deviation = x.mean(0), x.std(0) + 1e-3
    project = _components(np.concatenate([part.image[::step] for part in some]))
    return [
        part
        and part._replace(
            x=((part.x - mean) / deviation).clip(-4, 4), image=project(part.image)
        )
        for part in parts
    ]


def _components(sample: Array) -> Callable[[Array], Array]:
    sample = sample.astype(np.float32)
    mean, deviation = sample.mean(0), sample.std(0)
    if not deviation.any():
        return lambda image: np.empty((len(image), 0), np.float32)
    deviation += 0.1 * deviation.mean()
    sample = (sample - mean) / deviation
    variance, axes = np.linalg.eigh(sample.T @ sample / len(sample))
    axes = axes[:, ::-1][:, :_COMPONENTS] / np.sqrt(variance[-_COMPONENTS:].sum())
    return lambda image: (image - mean) @ (axes / deviation[:, None])
