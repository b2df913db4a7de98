import re
import urllib.parse
from functools import partial
from pathlib import Path

from ..data import MeshData
from ..io import read_mesh
from ._download import download, fetching, new_folder
from .base import MeshDataset
from .cache import Source

CLASSES = {
    'terrain': (170, 85, 0),
    'high vegetation': (0, 255, 0),
    'building': (255, 255, 0),
    'water': (0, 255, 255),
    'car': (255, 0, 255),
    'boat': (0, 0, 153),
}


class SUM(MeshDataset):
    """SUM Helsinki (Gao et al., 2021): 64 textured city tiles with 6 classes.

    Its authors weight their scores by face area, so :attr:`weighting` is ``'area'``.
    The ids 1 to 6 in the files become the classes 0 to 5, and the ids 0 and -1 are
    unlabelled. The labels come from the property ``label``, not from the face colours.
    Tiles are downloaded to ``train``, ``validate`` and ``test`` in ``<root>/raw``
    unless they are there. See :class:`MeshDataset` for the arguments.
    """

    url = 'https://3d.bk.tudelft.nl/opendata/sum/1.0/SUM_Helsinki_C6_mesh'
    class_names = tuple(CLASSES)
    palette = tuple(CLASSES.values())
    weighting = 'area'

    def sources(self) -> list[Source]:
        name = 'validate' if self.split == 'val' else self.split
        folder = Path(self.raw_dir, name)
        if not any(folder.glob('*')):
            with fetching(f'{self.url}/{name}/', folder), new_folder(folder) as scratch:
                _download_listing(f'{self.url}/{name}/', scratch)
        paths = sorted(folder.glob('[!.]*.ply'))
        return [Source(path, [], partial(_read, path)) for path in paths]


def _download_listing(url: str, folder: Path) -> None:
    download(url, folder / '.listing')
    links = re.findall(
        r'href="([^"]+\.(?:ply|jpg))"', (folder / '.listing').read_text('utf-8')
    )
    if not links:
        raise OSError('the page lists no tiles')
    for name in sorted({Path(urllib.parse.unquote(link)).name for link in links}):
        download(url + urllib.parse.quote(name), folder / name)


def _read(path: Path) -> MeshData:
    mesh = read_mesh(path, labels='label')
    if mesh.y.max() > len(CLASSES):
        raise ValueError(
            f'{path}: the label {int(mesh.y.max())} is not a class of SUM Helsinki'
        )
    mesh.y, mesh.class_names = (mesh.y - 1).clamp(min=-1), list(CLASSES)
    return mesh
