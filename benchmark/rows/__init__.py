"""The rows of wide.py. Each module's ``rows(case)`` yields a name, our call, and
the calls of the peers or baselines by name."""
