"""Spaces that are less than a box: under linear constraints, or down to a list."""
