import random
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import numpy as np
import torch
from torch_geometric.data import Data
from tqdm import tqdm

from .. import __version__
from ..datasets.store import load_data, save_data
from ..io.texture import texture_file
from ..pipeline.preparation import Preparation, raw_inputs
from ..utils.errors import naming
from ..utils.files import PathLike
from ..utils.fingerprint import fingerprint
from ..utils.kernel import thread_stream
from ..utils.outputs import file_digest
from .samples import seed_everything
from .sources import mesh_names


class PreparedMeshes(Sequence[Data]):
    """The results of a recipe's ``prepare`` steps, cached in one file for each mesh. A
    file's path is a digest of the steps and of the mesh's content, so it is never
    stale.

    Attributes:
        contents: A digest of each raw mesh with its labels, channels and textures.
    """

    def __init__(
        self, meshes: Sequence[Data], prepare: Preparation, folder: Path, log: bool
    ) -> None:
        self._folder = folder / f'prepared-{fingerprint((__version__, prepare))}'
        image_digest = cache(digest_if_present)  # Tiles may share an atlas.
        self.contents, names = [], mesh_names(meshes)
        for index in range(len(meshes)):
            mesh = raw_inputs(meshes[index])
            images = map(texture_file, mesh.get('texture_paths', []))
            content = mesh.to_dict(), [*map(image_digest, images)]
            self.contents.append(fingerprint(content))
        missing = [index for index in range(len(self)) if not self._is_stored(index)]
        quiet = None if log and missing else True

        with tqdm(desc='Preparing', total=len(missing), disable=quiet) as bar:

            def build(index: int) -> None:
                with naming(names[index]):
                    prepared = prepare(meshes[index])
                    if prepared.y is None or prepared.y.shape != (prepared.num_nodes,):
                        raise ValueError("the 'prepare' steps must label every node")
                save_data(prepared, self._path(index))
                bar.update()

            # Steps that draw random numbers repeat only if they run one at a time.
            while missing and _draws(build, missing.pop(0)):
                pass
            list(thread_stream(build, missing, len(missing)))

    def _is_stored(self, index: int) -> bool:
        try:
            load_data(self._path(index), mmap=True)
        except (OSError, ValueError):
            return False
        return True

    def _path(self, index: int) -> Path:
        return self._folder / f'{self.contents[index]}.pt'

    def __len__(self) -> int:
        return len(self.contents)

    def __getitem__(self, index: int) -> Data:  # type: ignore[override]
        return load_data(self._path(index))[0]


def _draws(build: Callable[[int], None], index: int) -> bool:
    """Builds one mesh with a seed of its own, and returns whether that drew any random
    number."""

    def generators() -> str:
        states = torch.get_rng_state(), np.random.get_state(), random.getstate()
        return fingerprint(states)

    seed_everything(index)
    before = generators()
    build(index)
    return generators() != before


def digest_if_present(path: PathLike) -> str | None:
    return file_digest(path) if Path(path).is_file() else None
