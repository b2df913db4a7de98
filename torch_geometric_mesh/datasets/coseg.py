from pathlib import Path
from typing import Any

from ..utils.files import PathLike
from ._holdout import held_out
from ._meshcnn import meshcnn_sources
from .cache import Source
from .shapes import ReleasedShapes, labelled_source

# Each category's number of classes, and its folders in the original release.
_CATEGORIES = {
    'aliens': (4, ['Tele-aliens', 'tele-aliens']),
    'vases': (4, ['Large-Vases', 'large-vases']),
    'chairs': (3, ['Large-Chairs', 'large-chairs', 'chairs']),
}


class COSEG(ReleasedShapes):
    """The three large sets of the shape co-segmentation data (Wang et al., 2012).

    MeshCNN's release has 169 / 29 aliens, 252 / 45 vases and 337 / 60 chairs for
    training / testing. The original release has no split, so a fixed random fifth of it
    is the test split.

    If you download the files yourself, put them in ``<root>/raw``: MeshCNN's as
    ``coseg_<category>/``, and the original ones as ``Tele-aliens/``, ``Large-Vases/``
    or ``Large-Chairs/``, each with ``shapes/`` and ``gt/``.

    Args:
        category: ``'aliens'``, ``'vases'`` or ``'chairs'``.

    See :class:`ReleasedShapes` for the other arguments.
    """

    urls = {
        'meshcnn': 'https://www.dropbox.com/s/34vy4o5fthhz77d/coseg.tar.gz?dl=1',
        'original': 'http://irc.cs.sdu.edu.cn/~yunhai/public_html/ssl/data',
    }

    def __init__(
        self, root: PathLike, category: str, *args: Any, **kwargs: Any
    ) -> None:
        if category not in _CATEGORIES:
            raise ValueError(
                f"'category' must be one of {tuple(_CATEGORIES)}, got {category!r}"
            )
        self.category = category
        count, self._folders = _CATEGORIES[category]
        self.class_names = tuple(f'part {i + 1}' for i in range(count))
        super().__init__(root, *args, **kwargs)

    def archives(self, release: str) -> tuple[str, dict[str, str]]:
        if release == 'meshcnn':
            return 'coseg_meshcnn', {'coseg.tar.gz': self.urls[release]}
        name = self._folders[0]
        files = ('shapes.zip', 'gt.zip')
        return f'coseg_{name}', {
            f'{name}/{f}': f'{self.urls[release]}/{name}/{f}' for f in files
        }

    def locate(self, release: str) -> Path | None:
        if release == 'meshcnn':
            found = self.find(f'coseg_{self.category}/seg/*.eseg')
        else:
            names = [self.archives(release)[0], *self._folders]
            found = self.find(*(f'{name}/gt/*.seg' for name in names))
        return found and found.parents[1]

    def release_sources(self, folder: Path, split: str) -> list[Source]:
        if self.release == 'meshcnn':
            return meshcnn_sources(folder, split)
        paths = sorted(folder.glob('shapes/[!.]*.off'))
        return [
            labelled_source(path, folder / 'gt' / f'{path.stem}.seg')
            for path, is_test in zip(paths, held_out(len(paths), 0.2, seed=0))
            if is_test == (split == 'test')
        ]
