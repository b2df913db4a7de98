"""Converts textures to the formats and sizes that browsers accept."""

import io
import math
import warnings
from collections.abc import Iterable
from typing import NamedTuple

from PIL import ExifTags, Image

from ..io.texture import image_bytes, read_texture, without_pillow_limit
from ..utils.errors import naming

MAX_SIDE = 8192
MAX_PIXELS = 2 * MAX_SIDE**2  # For all images of a page, since the GPU holds them all.

_LARGE_FILE = 4 << 20  # Bytes. A larger image with over a byte a pixel is recompressed.


class WebImage(NamedTuple):
    """The bytes of a PNG or JPEG file, and its width and height."""

    content: bytes
    size: tuple[int, int]


def web_images(paths: Iterable[str]) -> dict[str, WebImage]:
    """Reads entries of ``texture_paths``, and shrinks them all by one factor if they
    are too large together. An unreadable image is left out, with a warning."""
    images, problems = {}, []
    for path in dict.fromkeys(paths):
        try:
            content = image_bytes(path, ('.png', '.jpg'))[0]
            images[path] = WebImage(content, _open(content).size)
        except (ValueError, OSError) as error:
            problems.append(error)
    pixels = sum(math.prod(_fitted(image.size, 1)) for image in images.values())
    scale = min(math.sqrt(MAX_PIXELS / max(pixels, 1)), 1)
    for path, image in list(images.items()):
        try:
            with naming(path):
                images[path] = _converted(path, image, _fitted(image.size, scale))
        except (ValueError, OSError) as error:
            problems.append(error)
            del images[path]
    if problems:
        more = f' (and {len(problems) - 1} more)' * (len(problems) > 1)
        warnings.warn(
            f'{problems[0]}{more}; its faces are shown untextured', stacklevel=2
        )
    return images


def _open(content: bytes) -> Image.Image:
    with without_pillow_limit():
        return Image.open(io.BytesIO(content))


def _fitted(size: tuple[int, int], scale: float) -> tuple[int, int]:
    scale *= min(MAX_SIDE / max(size), 1)
    return max(int(size[0] * scale), 1), max(int(size[1] * scale), 1)


def _converted(path: str, original: WebImage, size: tuple[int, int]) -> WebImage:
    """Returns the original if a page can use it, and otherwise a JPEG of ``size``."""
    image = _open(original.content)
    # Browsers turn an image as its EXIF data say, and UVs do not turn with it.
    exif = Image.Exif()
    exif.load(image.info.get('exif', b''))
    is_turned = exif.get(ExifTags.Base.Orientation, 1) != 1
    is_bulky = len(original.content) > max(_LARGE_FILE, math.prod(size))
    if size == image.size and not (is_turned or is_bulky):
        return original
    if image.format == 'JPEG':
        try:
            image.draft('RGB', size)  # It then decodes no more detail than is needed.
            image = image.convert('RGB')
        except OSError as error:
            raise ValueError(f'cannot read the image: {error}') from error
    else:
        image = Image.fromarray(read_texture(path))
    out = io.BytesIO()
    image.resize(size, reducing_gap=1).save(out, 'JPEG', quality=90)
    return WebImage(out.getvalue(), size)
