"""Scores of predicted tracks, their confidence intervals, and tables of results."""
