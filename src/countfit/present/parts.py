"""What each part of a model describes, in words that leave no doubt about the sign of its coefficients."""

from dataclasses import dataclass

from countfit.result import Result


@dataclass(frozen=True)
class Wording:
    # What the exponential of a coefficient is called; None if it has no meaning.
    ratio: str | None
    # What the exponential of the intercept is called.
    baseline: str
    # Empty where the model has one part and needs no explaining.
    caption: str = ""
    # Completes "A ratio above 1 ...".
    higher: str = ""
    # Completes "odds ratios for ...".
    subject: str = ""


_COUNT_CAPTIONS = {
    "inflated": "Count part: events in the rows that can have any.",
    "hurdle": "Count part: events beyond the hurdle, as a mean before truncation.",
    "truncated": "Events in the whole population, the rows never seen included.",
    None: "Count part.",
}


def part_wording(result: Result, part: str) -> Wording:
    family = result.family
    if part == "zero" and family.is_mixture:
        caption = "Zero part: the odds of being a structural zero, a row that can have no events."
        return Wording(
            "Odds ratio", "Baseline odds", caption, "means MORE zeros, and so fewer events", "being a structural zero"
        )
    if part == "zero":
        return Wording(
            "Odds ratio",
            "Baseline odds",
            "Zero part: the odds of at least one event.",
            "means FEWER zeros",
            "at least one event",
        )
    if part == "dispersion" and family.dispersion is not None:
        parameter = family.dispersion
        caption = f"Dispersion part: {parameter.name}, where {parameter.variance}."
        higher = f"means {'LESS' if parameter.plain_side > 0 else 'MORE'} variation"
        return Wording("Ratio", f"Baseline {parameter.name}", caption, higher, parameter.name)

    has_offset = bool(result.encoding.formula.parts["count"].offsets)
    baseline = {"logit": "odds", "cloglog": "hazard"}.get(family.link.name, "rate" if has_offset else "count")
    is_alone = family.zeros is None and result.spec.dispersion is None
    caption = "" if is_alone else _COUNT_CAPTIONS[family.zeros]
    return Wording(family.link.ratio, f"Baseline {baseline}", caption, "means more events")
