"""From rows to a Result: starting values, the climb, and what lies on the edge of the model."""
