"""How a fit was made: as a paragraph for a paper, and as the code that makes it again."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from countfit.data.table import Origin
from countfit.design.encoding import Variable
from countfit.design.neighbours import Neighbours
from countfit.design.spec import LARGEST
from countfit.errors import counted, listed
from countfit.present.labels import group_name, variable_label
from countfit.result import Result
from countfit.version import VERSION


def methods_paragraph(result: Result, level: float) -> str:
    spec, family, encoding = result.spec, result.family, result.encoding

    def terms(part: str) -> str:
        names = [
            " \N{MULTIPLICATION SIGN} ".join(variable_label(encoding.variables[key]) for key in term)
            for term in encoding.layouts[part].terms
        ]
        return listed(names, most=30) if names else "a constant alone"

    fitted_by = "maximum likelihood" if family.has_likelihood else "quasi-likelihood"
    sentences = [
        f"We modelled {Variable(encoding.formula.outcome).label} in {counted(result.nobs, 'row')} by {family.title} "
        f"regression with a {family.link.name} link, fitted by {fitted_by}, on {terms('count')}."
    ]
    if offsets := encoding.formula.parts["count"].offsets:
        sentences.append(f"The offset was {' + '.join(node.text for node in offsets)}.")
    if "zero" in result.parts:
        event = "a structural zero" if family.is_mixture else "at least one event"
        sentences.append(f"The log odds of {event} were modelled on {terms('zero')}.")
    if spec.dispersion is not None:
        sentences.append(f"The log of the dispersion parameter was modelled on {terms('dispersion')}.")
    for grouping in encoding.groupings:
        name, effects = group_name(grouping.grouped), listed(list(grouping.layout.names), most=12)
        kind = "fixed effects" if encoding.formula.absorbs else f"normal random effects ({effects})"
        kind = "a conditional autoregressive effect (Leroux's)" if grouping.grouped.is_map else kind
        sentences.append(f"The model had {kind} for the {counted(len(grouping), 'group')} of {name}.")
    if encoding.formula.is_mixed:
        method = (
            f"adaptive quadrature with {spec.quadrature} points"
            if (spec.quadrature or 1) > 1
            else "Laplace's approximation"
        )
        sentences.append(f"Random effects were integrated out by {method}.")
    facts = {
        "The number of trials was {}.": spec.trials,
        "Theta was held at {}.": spec.theta,
        "Rows were weighted by {}.": spec.weights,
        "Each row stood for {} identical ones.": spec.freq,
        "Only rows where {} were used.": spec.where,
        "Rows that could not be fitted, as for missing values, were left out ({:,}).": result.n_dropped,
    }
    sentences += [text.format(value) for text, value in facts.items() if value]
    if spec.is_auto and not spec.absorb:
        sentences.append("The family was chosen from the data, by how the counts varied about their fitted means.")
    errors = "model-based" if family.has_likelihood else "scaled by the Pearson dispersion"
    if result.robustness is not None:
        errors = result.robustness.description
        if spec.cov is None and result.robustness.kind == "HC3":
            errors += ", and no smaller than the model's where an estimate rests on few rows or events"
    on = (
        "the normal distribution"
        if np.isinf(result.test_df)
        else f"the t distribution with {result.test_df:,.0f} degrees of freedom"
    )
    sentences.append(f"Standard errors were {errors}; tests and {100 * level:g}% intervals are Wald's, on {on}.")
    return " ".join([*sentences, f"We used countfit {VERSION}."])


def reading_code(origin: Origin | None) -> str:
    if origin is None:
        return "# data is the table that was fitted."
    overrides = "".join(f", {name}={literal(value)}" for name, value in origin.overrides.items())
    return f"data = cf.{'datasets.load' if origin.is_bundled else 'read'}({literal(origin.name)}{overrides})"


def reproducing_code(result: Result, source: str) -> str:
    options = {name: value for name, value in result.spec.options.items() if name not in ("threads", "progress")}
    arguments = [
        literal(result.spec.formula),
        "data",
        *(f"{name}={literal(value)}" for name, value in options.items()),
    ]
    call = f"fit = cf.fit({', '.join(arguments)})"
    if len(call) > 88:
        call = "fit = cf.fit(\n" + "".join(f"    {argument},\n" for argument in arguments) + ")"
    source += "\n# neighbours is the map that was given." * (result.spec.neighbours is not None)
    return f"import countfit as cf\n\n{source}\n{call}\nprint(fit)\n"


def literal(value: Any) -> str:
    if isinstance(value, Neighbours):
        return "neighbours"
    if value is LARGEST:
        return "cf.LARGEST"
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{literal(key)}: {literal(item)}" for key, item in value.items()) + "}"
    if isinstance(value, tuple):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, str):
        return f'"{value}"' if value.isprintable() and not set(value) & set('"\\') else repr(value)
    return repr(value)
