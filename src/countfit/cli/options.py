"""The flags that describe a model, one for each option of `cf.fit`."""

import json
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from pathlib import Path
from typing import Any

import countfit as cf

# The flags that go to `cf.fit` as they are.
_PLAIN = ("family", "zeros", "link", "exposure", "trials", "dispersion", "weights", "freq", "theta", "where")
_PLAIN_TOO = ("quadrature", "area", "cutoff", "cov", "time", "lags", "replicates", "seed", "threads", "progress")


def model_options(arguments: Namespace) -> dict[str, Any]:
    options = {name: getattr(arguments, name) for name in (*_PLAIN, *_PLAIN_TOO)}
    options |= {name: column_list(getattr(arguments, name)) for name in ("categorical", "cluster", "absorb", "coords")}
    references = (text.partition("=") for text in arguments.reference)
    options["reference"] = {column: level if equals else cf.LARGEST for column, equals, level in references}
    if arguments.start is not None:
        try:
            options["start"] = json.loads(arguments.start)
        except (ValueError, RecursionError):
            raise cf.CountfitError("""--start takes JSON, as in --start '{"count": {"age": 0.1}}'.""") from None
    if arguments.neighbours is not None:
        try:
            options["neighbours"] = json.loads(Path(arguments.neighbours).read_bytes())
        except (OSError, ValueError, RecursionError):
            raise cf.CountfitError(
                """--neighbours takes a JSON file, holding such as {"Ash": ["Birch"], "Birch": ["Ash"]}."""
            ) from None
    return options


def column_list(texts: list[str]) -> list[str]:
    return [name.strip() for names in texts for name in names.split(",")]


def add_model_options(parser: ArgumentParser, *, several_families: bool = False) -> None:
    model = parser.add_argument_group("model").add_argument
    model(
        "--family",
        action="append" if several_families else "store",
        help="auto (default) chooses one and uses robust errors; or negbin, poisson, quasipoisson, negbin1, "
        "genpoisson or compoisson; with --trials: binomial, quasibinomial or betabinomial",
    )
    model("--zeros", help='inflated, hurdle or truncated; the first two take terms after a bar, "y ~ a | b"')
    model("--link", help="log (default), identity or sqrt; with --trials: logit (default), probit or cloglog")
    model("--exposure", metavar="COLUMN", help='time or size at risk; may be a product, "inmates * hours"')
    model("--trials", type=_column_or_number, metavar="COLUMN", help="the upper limit of the count, or one number")
    model("--dispersion", metavar="FORMULA", help='lets the dispersion vary, as in "~ group"')
    model("--theta", type=float, metavar="NUMBER", help="hold the negative binomial's theta fixed")

    rows = parser.add_argument_group("rows and columns").add_argument
    rows("--where", metavar="CONDITION", help="""fit only these rows: "age >= 18 and region == 'north'\"""")
    rows("--weights", metavar="COLUMN", help="multiplies each row's log-likelihood")
    rows("--freq", metavar="COLUMN", help="how many identical rows each row stands for")
    rows(
        "--categorical",
        action="append",
        default=[],
        metavar="COLUMNS",
        help="treat these columns of numbers as categories; separate them by commas",
    )
    rows(
        "--reference",
        action="append",
        default=[],
        metavar="COLUMN=LEVEL",
        help="the level to compare the others with; a COLUMN alone takes its largest. May be repeated",
    )

    groups = parser.add_argument_group("groups (for a random effect, add (1 | COLUMN) to the formula)").add_argument
    groups(
        "--absorb",
        action="append",
        default=[],
        metavar="COLUMNS",
        help="fixed effects to sweep out; a:b is a combination",
    )
    groups("--quadrature", type=int, metavar="N", help="points of adaptive quadrature, for one random intercept")
    groups("--neighbours", metavar="FILE", help="JSON with each area's neighbours; adds a spatial random effect")
    groups("--area", metavar="COLUMN", help="which of those areas each row is in (default: one row each, in order)")

    errors = parser.add_argument_group("standard errors").add_argument
    errors(
        "--cov",
        help="model, HC0 to HC3, HAC, conley, bootstrap, jackknife or deviance (default: robust for auto, else model)",
    )
    errors(
        "--cluster",
        action="append",
        default=[],
        metavar="COLUMNS",
        help="rows within these groups may depend on each other",
    )
    errors("--time", metavar="COLUMN", help="periods or dates, for --cov HAC and the check for autocorrelation")
    errors("--lags", type=int, metavar="N", help="for --cov HAC (default: from the number of periods)")
    errors("--coords", action="append", default=[], metavar="LAT,LON", help="columns in degrees, for --cov conley")
    errors("--cutoff", type=float, metavar="KM", help="for --cov conley")
    errors("--replicates", type=int, metavar="N", help="for --cov bootstrap (default: 1000)")
    errors("--seed", type=int, metavar="N", help="for --cov bootstrap (default: 0)")

    solver = parser.add_argument_group("computation").add_argument
    solver("--start", metavar="JSON", help="""starting values: '{"count": {"age": 0.1}}'""")
    solver("--threads", type=int, metavar="N", help="cores to use (default: all)")
    solver("--progress", action=BooleanOptionalAction, help="a bar on long work (default: in a terminal)")


def _column_or_number(text: str) -> str | int:
    return int(text) if text.isdecimal() else text
