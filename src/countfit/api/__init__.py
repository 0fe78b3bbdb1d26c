"""What users call. Each function checks its arguments and hands the work to the layers below."""
