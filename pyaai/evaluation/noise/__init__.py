"""Evaluation in noise: track scores, speech quality, and the noise paper's tables and claims."""
