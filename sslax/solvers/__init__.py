"""Solvers for the methods that need no neural network."""
