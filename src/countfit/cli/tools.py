"""The commands for rates, series, events and places."""

from argparse import ArgumentParser, Namespace
from functools import partial
from typing import Any

import countfit as cf
from countfit.cli.output import as_json, check_outputs, save_picture
from countfit.cli.sources import add_data_argument, read_data
from countfit.cli.subcommand import add_command


def register(subparsers: Any) -> None:
    def command(run: Any, usage: str, summary: str, example: str, *, plots: bool = True) -> Any:
        name = f"countfit {run.__name__}"
        parser: ArgumentParser = add_command(
            subparsers, run, f"{name} {usage} [options]", summary, f"example:\n  {name} {example}"
        )
        if usage.startswith("DATA"):
            add_data_argument(parser)
        output = parser.add_argument_group("output").add_argument
        output("--json", action="store_true", help="print the result as JSON")
        if plots:
            output("--plot", metavar="FILE", help="draw it: .png, .svg or .pdf")
        return parser.add_argument

    flag = command(rate, "COUNT EXPOSURE", "give an exact rate, or compare two", "11 800 --versus 23 3011", plots=False)
    flag("count", type=float, metavar="COUNT")
    flag("exposure", type=float, metavar="EXPOSURE")
    flag("--versus", type=float, nargs=2, metavar=("COUNT", "EXPOSURE"), help="a second rate to compare with")
    flag("--per", type=float, metavar="N", help="show the rate per so many units of exposure")
    flag("--level", type=float, default=0.95, help="of the interval (default: 0.95)")

    flag = command(plan, "RATE RATIO", "plan a study of two rates", "0.8 0.85 --exposure 0.75 --theta 2.5")
    flag("rate", type=float, metavar="RATE", help="in the first group, per unit of exposure")
    flag("ratio", type=float, metavar="RATIO", help="the second group's rate over the first's")
    flag("--exposure", type=float, default=1, help="of each subject (default: 1)")
    flag("--power", type=float, help="to reach (default: 0.8)")
    flag("--n", type=int, help="give the power of this many subjects in the first group instead")
    flag("--alpha", type=float, default=0.05, help="of the two-sided test (default: 0.05)")
    flag("--theta", type=float, help="makes the counts negative binomial")
    flag("--allocation", type=float, default=1, help="the second group's size over the first's (default: 1)")

    for run, summary, example in (
        (chart, "find unusual periods with a control chart", "falls.csv falls --exposure bed_days --label month"),
        (funnel, "find unusual units with a funnel plot", "wards.csv falls --exposure bed_days --label ward"),
    ):
        flag = command(run, "DATA COLUMN", summary, example)
        flag("column", metavar="COLUMN", help="the counts")
        flag("--exposure", metavar="COLUMN", required=run is funnel, help="the size of each row")
        flag("--label", metavar="COLUMN", help="the name of each row")
        flag("--family", default="auto", help="auto (default), poisson or negbin")
        flag("--rate", type=float, help="the usual rate per unit of exposure (default: estimated)")
        flag("--theta", type=float, help="of the negative binomial (default: estimated)")
        flag("--alpha", type=float, help=f"the most false alarms (default: {0.002 if run is funnel else 0.0027})")
        flag("--per", type=float, metavar="N", help="show rates per so many units of exposure")
        if run is chart:
            flag("--baseline", type=int, metavar="N", help="set the limits from the first N periods")

    example = 'cases.csv "cases ~ 1" --time month --season 12 --forecast 6'
    flag = command(series, "DATA FORMULA", "fit counts in time, and forecast them", example)
    flag("formula", metavar="FORMULA")
    flag("--time", metavar="COLUMN", help="the periods or dates (default: the rows are consecutive)")
    flag("--past-counts", type=int, nargs="*", metavar="LAG", help="default: 1")
    flag("--past-means", type=int, nargs="*", metavar="LAG", help="default: none")
    flag("--season", type=float, nargs="+", metavar="LENGTH", help="the periods in a cycle, such as 12")
    flag("--harmonics", type=int, metavar="N", help="pairs of a sine and a cosine for each season (default: 2)")
    flag("--family", help="auto (default), poisson or negbin")
    flag("--exposure", metavar="COLUMN", help="the size of each period")
    flag("--feedback", help="counts (default), or rates to divide the past by its exposure")
    flag("--warmup", type=int, metavar="N", help="first periods that serve only as a past (default: the longest lag)")
    flag("--theta", type=float, help="hold the negative binomial's theta fixed")
    flag("--cov", help="model, or HC0 to HC3 (default: robust for auto, else model)")
    flag("--where", metavar="CONDITION", help="fit only these rows")
    flag("--level", type=float, default=0.95, help="of the intervals (default: 0.95)")
    flag("--explain", action="store_true", help="add the result in plain language")
    flag("--report", metavar="FILE", help="write a report as one HTML file")
    flag("--save", metavar="FILE", help="save the model as JSON, for countfit forecast")
    flag("--forecast", type=int, metavar="STEPS", help="add a forecast, which --plot then draws")
    flag("--new", metavar="FILE", help="the future predictors: a row for each step, or one for all")
    flag("--intervention", metavar="COLUMN", help="add the effect of a change in it, which --plot then draws")

    flag = command(forecast, "MODEL STEPS", "forecast from a saved series", "cases.json 6", plots=False)
    flag("model", metavar="MODEL", help="the file that countfit series --save wrote")
    flag("steps", type=int, metavar="STEPS")
    flag("--new", metavar="FILE", help="the future predictors: a row for each step, or one for all")
    flag("--level", type=float, default=0.95, help="of the intervals (default: 0.95)")

    flag = command(events, "DATA COLUMN --end TIME", "fit events that trigger more", "thefts.csv date --end 2024-12-31")
    flag("column", metavar="COLUMN", help="when each event happened")
    flag("--end", type=_moment, metavar="TIME", required=True, help="when the watch ended")
    flag("--start", type=_moment, metavar="TIME", help="when it began (default: 0, or the first day)")
    flag("--resolution", type=float, metavar="STEP", help="to which the times were rounded (default: detected)")
    flag("--degrees", nargs=2, metavar=("LAT", "LON"), help="the columns of each event's place on the globe")
    flag("--planar", nargs=2, metavar=("X", "Y"), help="or on a flat map")
    flag("--bandwidth", type=float, metavar="WIDTH", help="of the background's map; inf is even (default: likeliest)")
    flag("--save", metavar="FILE", help="save the model as JSON")


def rate(arguments: Namespace) -> str:
    if arguments.versus is None:
        result = cf.rates.interval(arguments.count, arguments.exposure, **_given(arguments, "level per"))
        return _output(arguments, result, vars(result))
    if arguments.per is not None:
        raise cf.CountfitError("A ratio of two rates is the same per any amount. Leave --per out.")
    count, exposure = arguments.versus
    ratio = cf.rates.compare(arguments.count, arguments.exposure, count, exposure, arguments.level)
    return _output(arguments, ratio, vars(ratio))


def plan(arguments: Namespace) -> str:
    if arguments.n is not None and arguments.power is not None:
        raise cf.CountfitError("--n and --power follow from each other. Give one of the two.")
    options = _given(arguments, "n rate ratio exposure power alpha theta allocation")
    study = cf.rates.sample_size(**options) if arguments.n is None else cf.rates.power(**options)
    return _output(arguments, study, vars(study) | {"n_second": study.n_second, "power": study.power})


def chart(arguments: Namespace) -> str:
    return _limits(arguments, cf.rates.control_chart)


def funnel(arguments: Namespace) -> str:
    return _limits(arguments, cf.rates.funnel)


def _limits(arguments: Namespace, make: Any) -> str:
    (counts, exposure, labels), notes = _columns(arguments, arguments.column, arguments.exposure, arguments.label)
    options = _given(arguments, "family rate theta alpha per baseline")
    result = make(counts, 1 if exposure is None else exposure, labels=labels, **options)
    rows = _records(result.table.reset_index(names="label"))
    return _output(arguments, result, {"rate": result.rate, "theta": result.theta, "rows": rows}, notes)


def series(arguments: Namespace) -> str:
    if arguments.new is not None and arguments.forecast is None:
        raise cf.CountfitError("--new holds the predictors of a forecast. Add --forecast STEPS.")
    if arguments.plot and arguments.forecast is not None and arguments.intervention is not None:
        raise cf.CountfitError("--plot draws the forecast or the intervention. Run the command once for each.")
    names = "time past_counts past_means season harmonics family exposure feedback warmup theta cov where"
    fit, level = cf.fit_series(arguments.formula, read_data(arguments), **_given(arguments, names)), arguments.level
    document, more = _fit_document(fit, level), []
    draw: Any = fit.plot
    if arguments.explain:
        document["explanation"] = fit.explain(level)
        more.append(repr(document["explanation"]))
    if arguments.intervention is not None:
        effect = fit.intervention(arguments.intervention, level)
        numbers = {name: value for name, value in vars(effect).items() if name != "table"}
        document["intervention"] = numbers | {"immediate": vars(effect.immediate)}
        more.append(repr(effect))
        draw = effect.plot
    if arguments.forecast is not None:
        ahead = fit.forecast(arguments.forecast, arguments.new, level)
        document["forecast"] = _records(ahead)
        more.append(_forecast_text(ahead, level))
        draw = partial(fit.plot, "forecast", steps=arguments.forecast, new=arguments.new, level=level)
    output = _output(arguments, fit.summary(level), document, more, draw)
    if arguments.report:
        fit.report(arguments.report, level)
    if arguments.save:
        fit.save(arguments.save)
    return output


def forecast(arguments: Namespace) -> str:
    if not isinstance(fit := cf.load(arguments.model), cf.SeriesFit):
        raise cf.CountfitError(f"{arguments.model} holds no series. Give the file that countfit series --save wrote.")
    ahead = fit.forecast(arguments.steps, arguments.new, arguments.level)
    return as_json({"forecast": _records(ahead)}) if arguments.json else _forecast_text(ahead, arguments.level)


def _forecast_text(ahead: Any, level: float) -> str:
    whole = dict.fromkeys(["low", "high"], "{:.0f}".format)
    shown = ahead.round({"estimate": 2}).to_string(index=False, formatters=whole)
    return f"Forecast, with {100 * level:g}% intervals\n{shown}"


def events(arguments: Namespace) -> str:
    if arguments.degrees and arguments.planar:
        raise cf.CountfitError("The places are on the globe or on a flat map. Give --degrees or --planar, not both.")
    (times, *coords), notes = _columns(arguments, arguments.column, *(arguments.degrees or arguments.planar or ()))
    options = _given(arguments, "end start resolution bandwidth") | (
        {"planar": bool(arguments.planar)} if coords else {}
    )
    fit = cf.fit_events(times, coords=coords or None, **options)
    output = _output(arguments, fit, _fit_document(fit), notes, lambda: fit.plot("map" if coords else "intensity"))
    if arguments.save:
        fit.save(arguments.save)
    return output


def _moment(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


def _given(arguments: Namespace, names: str) -> dict[str, Any]:
    return {name: value for name in names.split() if (value := getattr(arguments, name, None)) is not None}


def _columns(arguments: Namespace, *names: str | None) -> tuple[list[Any], list[str]]:
    """Some columns of DATA, their rows counted from 1, and what was decided in reading them."""
    from countfit.data.columns import to_series
    from countfit.data.sources import as_table
    from countfit.present.summary import Findings

    table, wanted = as_table(read_data(arguments)), [name for name in names if name is not None]
    table.prepare(wanted)
    rows = range(1, table.n_rows + 1)
    columns = [None if name is None else to_series(table.column(name)).set_axis(rows).rename(name) for name in names]
    findings = table.findings(wanted)
    return columns, [repr(Findings(findings))] if findings else []


def _records(table: Any) -> Any:
    dates = {name: str for name, dtype in table.dtypes.items() if dtype.kind in "mM"}
    return table.astype(dates).to_dict("records")


def _fit_document(fit: Any, level: float = 0.95) -> dict[str, Any]:
    findings = [finding.to_dict() for finding in fit.findings]
    return {"glance": fit.glance(), "tidy": _records(fit.tidy(level=level)), "findings": findings}


def _output(arguments: Namespace, result: Any, document: dict[str, Any], more: Any = (), draw: Any = None) -> str:
    check_outputs(list(_given(arguments, "data new").values()), *_given(arguments, "plot report save").values())
    save_picture(getattr(arguments, "plot", None), lambda: (draw or result.plot)())
    return as_json(document) if arguments.json else "\n\n".join([repr(result), *more])
