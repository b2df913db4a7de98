"""The rasters from which the Hérault meshes were made.

The peers read these directly. So they get the survey's own heights above the ground,
and spend no time on turning a mesh into pictures.
"""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from PIL import Image

NUM_CLASSES = 8
_HEIGHT_STEP = 0.2  # Metres.


def read_tile(path):
    """Colours in 0..1 and heights in metres at 0.4 m a pixel, ``[H, W, 4]``."""
    color = np.asarray(Image.open(path.with_suffix('.jpg')).reduce(2), np.float32)
    height = Image.open(path.with_name(f'{path.stem}_height.png')).convert('F')
    return np.dstack([color / 255, np.asarray(height.reduce(2)) * _HEIGHT_STEP])


def read_labels(path):
    """The class of each of those pixels, or -1, ``[H, W]``."""
    label = np.asarray(Image.open(path.with_name(f'{path.stem}_label.png')))
    return label[::2, ::2].astype(np.int8)


def map_tiles(function, folder):
    with ThreadPoolExecutor() as pool:
        return list(pool.map(function, sorted(folder.glob('*.jpg'))))


def on_faces(raster, mesh):
    """The raster's value under the centroid of each face."""
    u, v = mesh.uv.mean(1).numpy().T
    rows, columns = raster.shape
    return raster[((1 - v) * rows).astype(int), (u * columns).astype(int)]
