import re
from dataclasses import dataclass
from pathlib import Path

from ..utils.errors import naming
from ..utils.files import beside
from ._table import decode

_OPTION = re.compile(
    r'-(?:(?P<name>[sot]|mm)(?P<numbers>(?:\s+[-+]?[\d.]+(?:e[-+]?\d+)?){1,3})'
    r'|(?:blend[uv]|bm|boost|cc|clamp|colorspace|imfchan|texres|type)\s+\S+)\s+'
)


@dataclass
class Material:
    color: tuple[int, ...] = (-1, -1, -1)
    image: str | None = None
    scale: tuple[float, ...] = (1.0, 1.0)
    offset: tuple[float, ...] = (0.0, 0.0)


def split_keyword(line: str) -> tuple[str, str]:
    keyword, rest = [*line.split(None, 1), '', ''][:2]
    return keyword, rest.strip()


def read_mtl(path: Path) -> dict[str, Material]:
    """The diffuse colour and image of each material in an MTL file."""
    materials: dict[str, Material] = {}
    material = Material()
    with naming(path):
        for line in decode(path.read_bytes()).splitlines():
            keyword, rest = split_keyword(line)
            if keyword == 'newmtl':
                material = materials[rest] = Material()
            elif keyword == 'Kd':
                material.color = _color(rest)
            elif keyword.lower() == 'map_kd':
                _read_map(path, rest, material)
    return materials


def _color(text: str) -> tuple[int, ...]:
    words = text.partition('#')[0].split()
    try:
        red, green, blue = words * 3 if len(words) == 1 else words[:3]
        return tuple(round(255 * min(max(float(w), 0), 1)) for w in (red, green, blue))
    except ValueError:  # Spectral colours, for one; the mesh can do without.
        return Material.color


def _read_map(path: Path, text: str, material: Material) -> None:
    while option := _OPTION.match(text):
        numbers = [float(word) for word in (option['numbers'] or '').split()]
        if option['name'] == 's':
            material.scale = (*numbers, 1.0)[:2]
        elif option['name'] == 'o':
            material.offset = (*numbers, 0.0)[:2]
        text = text[option.end() :]
    if text:
        material.image = beside(path, text)
