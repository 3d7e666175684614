"""Sensor tracks: cleaning, head correction, tract variables, token measurements and gestures."""
