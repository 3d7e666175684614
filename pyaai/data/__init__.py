"""Validation, subsets, combination and repair of data directories."""
