"""Counts in time: a log-linear autoregression on past counts and past means."""
