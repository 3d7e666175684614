"""Stage dependencies and staleness in recipes, and copying recipes.

A recipe calls this package before its environment exists, so modules here import only the
standard library at the top level.
"""
