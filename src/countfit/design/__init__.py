"""From a formula, options and a table to the matrices that a model multiplies."""
