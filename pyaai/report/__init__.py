"""Plots, HTML reports, the track viewer and the live microphone page."""
