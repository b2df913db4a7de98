import math
import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image

from ..utils.arrays import Array
from ..utils.errors import naming
from ..utils.files import PathLike, atomic_write, one_line
from ..utils.kernel import spans
from ._trimesh import embedded_image

MAX_PIXELS = 32768**2

_EMBEDDED = re.compile(r'(.*\.glb)#(\d+)', re.IGNORECASE)
_MAX_PIXELS_A_BYTE = 8 * 1032  # One-bit pixels at deflate's best; JPEG packs fewer.
_pillow_lock = threading.Lock()


@contextmanager
def _without_pillow_limit() -> Iterator[None]:
    # Pillow's only switch is a global, and it refuses the size of real atlases.
    with _pillow_lock:
        before, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            yield
        finally:
            Image.MAX_IMAGE_PIXELS = before


def texture_file(path: PathLike) -> str:
    """The file that holds an entry of ``texture_paths``."""
    embedded = _EMBEDDED.fullmatch(str(path))
    return embedded[1] if embedded else str(path)


def texture_exists(path: PathLike) -> bool:
    return os.path.isfile(texture_file(path))


def read_texture(path: PathLike, max_pixels: int = MAX_PIXELS) -> Array:
    """Reads an entry of ``texture_paths`` as uint8 RGB, ``[H, W, 3]``.

    Images of more than ``max_pixels`` are refused before they are decoded.
    """
    embedded = _EMBEDDED.fullmatch(str(path))
    if not texture_exists(path):
        raise FileNotFoundError(f'{path}: this file of the texture is missing')
    with naming(path), _without_pillow_limit():
        try:
            if embedded:
                image = embedded_image(Path(embedded[1]), int(embedded[2]))
                return _pixels(image, max_pixels)
            with Image.open(path) as image:
                # Decoding would first claim memory for all that the header promises.
                most = _MAX_PIXELS_A_BYTE * os.path.getsize(path)
                if (
                    image.format in ('PNG', 'JPEG')
                    and most < math.prod(image.size) <= max_pixels
                ):
                    raise OSError(f'it is truncated: too short for {image.size} pixels')
                return _pixels(image, max_pixels)
        except (OSError, SyntaxError) as error:
            raise ValueError(f'cannot read the image: {error}') from error


def _pixels(image: Image.Image, max_pixels: int) -> Array:
    width, height = image.size
    if width * height > max_pixels:
        raise ValueError(
            f'the image has {width} x {height} pixels; the limit is {max_pixels}'
        )
    if image.mode in ('I', 'F'):
        raise ValueError('the image has 32-bit pixels, whose range is unknown')
    out = np.empty((height, width, 3), np.uint8)
    for top, bottom in spans(height, 256):  # Strips spare two whole copies.
        strip = image.crop((0, top, width, bottom))
        if image.mode.startswith('I;16'):  # Pillow would clip these at 255.
            out[top:bottom] = np.asarray(strip)[..., None] >> 8
        else:
            out[top:bottom] = np.asarray(strip.convert('RGB'))
    return out


def texture_reference(texture: str, mesh_path: Path, number: int) -> str:
    """The name by which a new mesh file finds ``texture``.

    An image inside a GLB is first saved beside the new file.
    """
    if _EMBEDDED.fullmatch(texture):
        image = Image.fromarray(read_texture(texture))
        texture = f'{mesh_path}.{number}.png'
        with atomic_write(texture) as file:
            image.save(file, 'PNG')
    relative = os.path.relpath(os.path.realpath(texture), mesh_path.parent.resolve())
    return one_line(Path(relative).as_posix())
