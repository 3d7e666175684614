"""Inversion by a pretrained speech encoder with low-rank adapters and a temporal head."""
