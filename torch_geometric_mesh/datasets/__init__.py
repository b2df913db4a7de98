"""Datasets of labelled meshes."""

import lazy_loader

# The names in __init__.pyi load on first use, so that listing a folder needs no torch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
