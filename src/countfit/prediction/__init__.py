"""What a fit says about single rows: predictions and residuals."""
