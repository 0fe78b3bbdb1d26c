"""What each command does. Each returns the text to print."""

import os
import sys
import textwrap
from argparse import Namespace
from dataclasses import asdict
from itertools import pairwise
from typing import Any

import countfit as cf
from countfit.cli.options import column_list, model_options
from countfit.cli.output import as_json, check_outputs, save_picture
from countfit.cli.sources import read_data


def describe(arguments: Namespace) -> str:
    check_outputs([arguments.data], arguments.plot)
    described = cf.describe(
        read_data(arguments),
        arguments.outcome,
        column_list(arguments.by),
        against=arguments.against,
        bands=arguments.bands,
        exposure=arguments.exposure,
    )
    save_picture(arguments.plot, described.plot)
    return repr(described)


def fit(arguments: Namespace) -> str:
    check_outputs([arguments.data], arguments.table, arguments.report, arguments.save)
    fitted, level = cf.fit(arguments.formula, read_data(arguments), **model_options(arguments)), arguments.level
    findings = fitted.check() if arguments.check else fitted.findings
    if arguments.json:
        document = _document(fitted, findings, arguments)
        output = as_json(document | ({"explanation": fitted.explain(level)} if arguments.explain else {}))
    else:
        shown: list[object] = [fitted.summary(not arguments.coefficients, level, arguments.ci)]
        if arguments.check:
            further = type(findings)(each for each in findings if each not in fitted.findings)
            shown.append(further or "The further checks found nothing.")
        if arguments.zeros == "truncated":
            shown.append(fitted.population_size(level))
        if arguments.explain:
            shown.append(fitted.explain(level))
        output = "\n\n".join(each if type(each) is str else repr(each) for each in shown)
    if arguments.table:
        fitted.table(not arguments.coefficients, level, arguments.ci).save(arguments.table)
    if arguments.report:
        fitted.report(arguments.report, level)
    if arguments.save:
        fitted.save(arguments.save)
    return output


def compare(arguments: Namespace) -> str:
    check_outputs([arguments.data, *arguments.models], arguments.table)
    data, options, fits = read_data(arguments), model_options(arguments), []
    folds = {"cv": arguments.cv, "cv_by": arguments.cv_by}
    if arguments.cv is not None:
        # The one seed serves the folds and any bootstrap.
        folds["seed"] = options["seed"] if arguments.cov == "bootstrap" else options.pop("seed")
    for model in arguments.models:
        if os.path.isfile(model) or "~" not in model:
            fits.append((model, cf.load(model, data)))
        else:
            families = column_list(arguments.family or ["auto"])
            variants: list[dict[str, Any]] = [options | {"family": family} for family in families]
            fits += [(model, cf.fit(model, data, **each)) for each in variants]
    given = [name for name, value in options.items() if value not in (None, [], {})]
    if given and all(os.path.isfile(model) for model in arguments.models):
        raise cf.CountfitError(f"--{given[0]} applies to formulas, and these models are saved. Leave it out.")

    table = cf.compare(
        *(fitted for _, fitted in fits),
        exponentiate=not arguments.coefficients,
        level=arguments.level,
        ci=arguments.ci,
        **folds,
    )
    tests, lines = [], [f"Model {place}: {model}" for place, (model, _) in enumerate(fits, start=1)]
    for place, ((_, first), (_, second)) in enumerate(pairwise(fits), start=1):
        try:
            test = cf.anova(first, second)
            outcome, record = repr(test), asdict(test)
        except cf.CountfitError as error:
            outcome, record = f"No test. {str(error).partition(' Use cf.')[0]}", {"test": None, "reason": str(error)}
        tests.append({"models": [place, place + 1], **record})
        lines.append(textwrap.fill(f"Models {place} and {place + 1}. {outcome}", 88, subsequent_indent="  "))
    if arguments.table:
        table.save(arguments.table)
    if arguments.json:
        return as_json(
            {
                "models": [{"model": model, **_document(each, each.findings, arguments)} for model, each in fits],
                "tests": tests,
            }
            | (
                {}
                if arguments.cv is None
                else {"cross_validation": table.cross_validation.reset_index().to_dict("records")}
            )
        )
    return "\n\n".join(filter(None, ["\n".join(lines[: len(fits)]), repr(table), "\n".join(lines[len(fits) :])]))


def did(arguments: Namespace) -> str:
    check_outputs([arguments.data], arguments.plot)
    names = ("unit", "time", "treated", "exposure", "cluster", "weights", "where", "level")
    found = cf.did(arguments.formula, read_data(arguments), **{name: getattr(arguments, name) for name in names})
    save_picture(arguments.plot, found.plot)
    return repr(found)


def predict(arguments: Namespace) -> str:
    from countfit.api.exporting import write_csv, write_predictions
    from countfit.data.passes import numerical_work
    from countfit.data.sources import as_table

    check_outputs([arguments.model, arguments.data], arguments.output)
    if arguments.interval is None and arguments.level is not None:
        raise cf.CountfitError("--level is that of an interval. Add --interval mean or --interval count.")
    if arguments.interval is not None and arguments.type != "response":
        raise cf.CountfitError("--interval is for the count itself, so it cannot go with another --type.")
    if isinstance(model := cf.load(arguments.model), cf.SeriesFit):
        raise cf.CountfitError(f"{arguments.model} holds a series. Use countfit forecast.")
    if not isinstance(model, cf.Fit):
        raise cf.CountfitError(f"{arguments.model} holds a process of events, which has no rows to predict.")
    table = as_table(read_data(arguments))
    request = model._request(True, arguments.type, arguments.interval, arguments.level, arguments.random)
    with numerical_work():
        if arguments.output is None:
            findings = write_csv(request, table, sys.stdout.buffer)
        else:
            findings = write_predictions(request, table, arguments.output)[1]
    # The CSV has no place for findings.
    for finding in dict.fromkeys([*findings, *table.findings(table.names)]):
        print(f"countfit: {finding}", file=sys.stderr)
    return ""


def datasets(arguments: Namespace) -> str:
    entries = []
    for name in cf.datasets.names():
        info = cf.datasets.info(name)
        prose = textwrap.fill(
            f"{info.description} Source: {info.credit}.", 88, initial_indent="  ", subsequent_indent="  "
        )
        entries.append(f'{name}\n{prose}\n  countfit fit {name} "{info.formula}"')
    return "\n\n".join(entries)


def _document(fitted: "cf.Fit", findings: list[cf.Finding], arguments: Namespace) -> dict[str, Any]:
    return {
        "glance": fitted.glance(),
        "tidy": fitted.tidy(level=arguments.level, ci=arguments.ci).to_dict("records"),
        "findings": [finding.to_dict() for finding in findings],
    }
