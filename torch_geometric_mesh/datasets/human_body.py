from pathlib import Path

from ..io import MESH_SUFFIXES
from ._meshcnn import meshcnn_sources
from .cache import Source
from .shapes import ReleasedShapes, labelled_source


class HumanBody(ReleasedShapes):
    """Human bodies in 8 parts (Maron et al., 2017): 381 for training, 18 for testing.

    The meshes are neither scaled nor aligned. If you download them yourself, put the
    archive or its unpacked content in ``<root>/raw``. See :class:`ReleasedShapes` for
    the arguments.
    """

    class_names = (
        'head',
        'hand',
        'lower arm',
        'upper arm',
        'torso',
        'upper leg',
        'lower leg',
        'foot',
    )
    urls = {
        'meshcnn': 'https://www.dropbox.com/s/s3n05sw0zg27fz3/human_seg.tar.gz?dl=1',
        'original': 'https://www.dropbox.com/sh/cnyccu3vtuhq1ii/'
        'AADgGIN6rKbvWzv0Sh-Kr417a?dl=1',
    }

    def archives(self, release: str) -> tuple[str, dict[str, str]]:
        name = (
            'human_seg.tar.gz' if release == 'meshcnn' else 'human_benchmark_sig_17.zip'
        )
        return f'human_{release}', {name: self.urls[release]}

    def locate(self, release: str) -> Path | None:
        pattern = 'seg/shrec__*.eseg' if release == 'meshcnn' else 'segs/test'
        found = self.find(pattern)
        return found and found.parents[1]

    def release_sources(self, folder: Path, split: str) -> list[Source]:
        if self.release == 'meshcnn':
            return meshcnn_sources(folder, split)
        meshes = folder / 'meshes' / split
        paths = (p for p in meshes.rglob('[!.]*') if p.suffix.lower() in MESH_SUFFIXES)
        return [
            labelled_source(path, folder / 'segs' / split / _labels(path, meshes))
            for path in sorted(paths)
        ]


def _labels(path: Path, meshes: Path) -> str:
    """Returns the name of a mesh's label file. Meshes that are registered to each other
    share one file for their whole collection or sequence."""
    match path.relative_to(meshes).parts:
        case ['shrec', _]:
            return f'shrec/shrec_{path.stem.partition("_")[0]}_full.txt'
        case ['MIT_animation', sequence, *_]:
            return f'mit/mit_{sequence.removeprefix("meshes_")}_corrected.txt'
        case ['faust' | 'scape' as name, _]:
            return f'{name}/{name}_corrected.txt'
    return f'{path.parent.name}/{path.stem}.txt'
