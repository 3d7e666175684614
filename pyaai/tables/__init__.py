"""Kaldi's archives, script files and data directories."""
