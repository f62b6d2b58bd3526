"""Volumes in, volumes out."""
