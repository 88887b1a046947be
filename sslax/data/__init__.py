"""Datasets, label splits and batch sampling."""
