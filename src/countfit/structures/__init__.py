"""How rows get their predictors, and the likelihood that follows."""
