"""Acoustic features and operations on sequences of frames."""
