"""Saved models: strict, versioned JSON that holds no rows. docs/saving.md describes the format."""
