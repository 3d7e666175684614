"""Estimation and correction of the lag between audio and EMA."""
