"""Similarity graphs, and the methods that carry labels across them."""
