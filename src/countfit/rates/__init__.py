"""Rates without a regression: exact intervals, study planning, standardisation, monitoring and concentration."""

from countfit.rates.charts import Chart, control_chart, funnel
from countfit.rates.exact import Rate, RateRatio, compare, interval
from countfit.rates.planning import Plan, power, sample_size
from countfit.rates.repeats import Concentration, concentration
from countfit.rates.standard import StandardisedRate, StandardisedRatio, standardised_rate, standardised_ratio

__all__ = [
    "Chart",
    "Concentration",
    "Plan",
    "Rate",
    "RateRatio",
    "StandardisedRate",
    "StandardisedRatio",
    "compare",
    "concentration",
    "control_chart",
    "funnel",
    "interval",
    "power",
    "sample_size",
    "standardised_rate",
    "standardised_ratio",
]
