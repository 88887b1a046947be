"""Augmentations: each a deterministic core and a thin wrapper that takes a key."""
