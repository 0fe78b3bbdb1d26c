"""Checks on a fit. Each returns findings."""
