"""Builds small glTF files by hand."""

import base64
import io
import json
import struct

import numpy as np
from PIL import Image

RED, GREEN, BLUE, YELLOW = [255, 0, 0], [0, 255, 0], [0, 0, 255], [255, 255, 0]
TRIANGLE = np.float32([[0, 0, 0], [1, 0, 0], [0, 1, 0]])
TOP_LEFT = np.float32([[0.1, 0.1], [0.2, 0.1], [0.1, 0.2]])
_CODES = {'i1': 5120, 'u1': 5121, 'i2': 5122, 'u2': 5123, 'u4': 5125, 'f4': 5126}


def quarters(form='PNG'):
    """An image that is red and green above, and blue and yellow below."""
    pixels = np.uint8([[RED, GREEN], [BLUE, YELLOW]]).repeat(8, 0).repeat(8, 1)
    stream = io.BytesIO()
    Image.fromarray(pixels).save(stream, form, lossless=True)
    return stream.getvalue()


def data_uri(content):
    return 'data:application/octet-stream;base64,' + base64.b64encode(content).decode()


class Gltf:
    """One red, textured triangle, whose entries a test changes."""

    def __init__(self):
        self.buffer, self.json = b'', {'asset': {'version': '2.0'}}
        self.attributes = {
            'POSITION': self.accessor(TRIANGLE),
            'TEXCOORD_0': self.accessor(TOP_LEFT),
        }
        self.primitive = {'attributes': self.attributes, 'material': 0}
        self.usage, self.node = {'index': 0}, {'mesh': 0}
        self.json |= {
            'scenes': [{'nodes': [0]}],
            'nodes': [self.node],
            'meshes': [{'primitives': [self.primitive]}],
            'materials': [{'pbrMetallicRoughness': {'baseColorTexture': self.usage}}],
            'textures': [{'source': 0}],
            'images': [{'bufferView': self.view(quarters()), 'mimeType': 'image/png'}],
        }

    def add(self, kind, **item):
        self.json.setdefault(kind, []).append(item)
        return len(self.json[kind]) - 1

    def view(self, content, **more):
        place = {'byteOffset': len(self.buffer), 'byteLength': len(content)}
        self.buffer += content + bytes(-len(content) % 4)
        return self.add('bufferViews', buffer=0, **place, **more)

    def accessor(self, values, **more):
        entry = {
            'bufferView': self.view(values.tobytes()),
            'componentType': _CODES[values.dtype.str[1:]],
            'count': len(values),
            'type': 'SCALAR' if values.ndim == 1 else f'VEC{values.shape[1]}',
        }
        return self.add('accessors', **entry | more)

    def text(self, **buffer):
        buffers = [{'byteLength': len(self.buffer), **buffer}]
        return json.dumps({'buffers': buffers} | self.json).encode()

    def glb(self):
        text = self.text()
        text += b' ' * (-len(text) % 4)
        total = 28 + len(text) + len(self.buffer)
        head = struct.pack('<4s3I4s', b'glTF', 2, total, len(text), b'JSON')
        return (
            head + text + struct.pack('<I4s', len(self.buffer), b'BIN\0') + self.buffer
        )
