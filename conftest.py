"""Tests run the compiled loops with bounds checks, from a cache of their own."""

import os
from pathlib import Path

os.environ.setdefault('NUMBA_BOUNDSCHECK', '1')
os.environ.setdefault('NUMBA_CACHE_DIR', str(Path(__file__).with_name('.numba_cache')))
if 'PYTEST_XDIST_WORKER' in os.environ:  # The workers already fill the cores.
    os.environ.update(OMP_NUM_THREADS='1', OMP_WAIT_POLICY='PASSIVE')
