"""Maximisation. Nothing here knows of counts or rows."""
