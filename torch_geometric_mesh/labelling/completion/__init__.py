"""Turns meshes into graphs of nodes, and labels all nodes from a few labelled ones."""
