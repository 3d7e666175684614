"""Inversion by feed-forward networks: deep neural networks and mixture density networks."""
