"""Parsing of time labels into a numeric axis."""
