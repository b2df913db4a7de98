"""Tests run the compiled loops with bounds checks, from a cache of their own."""

import os
from pathlib import Path

os.environ.setdefault('NUMBA_BOUNDSCHECK', '1')
os.environ.setdefault('NUMBA_CACHE_DIR', str(Path(__file__).with_name('.numba_cache')))
