"""Plumbing that every folder shares: arrays, compiled loops, files and errors."""
