"""Validation and cross-validation of a fit."""
