"""Losses and training targets. They take arrays, never a network."""
