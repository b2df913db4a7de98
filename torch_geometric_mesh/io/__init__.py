"""Reads and writes meshes, labels and textures."""

import lazy_loader

# The names in __init__.pyi load on first use, so that array code needs no torch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
