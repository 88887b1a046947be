"""Trainable methods: each file holds one method's config and its step."""
