"""The commands, their flags and their help."""

from argparse import ArgumentParser, RawDescriptionHelpFormatter

import countfit as cf
from countfit.cli import commands
from countfit.cli.sources import add_data_argument

_FIT_EXAMPLES = """examples:
  countfit fit absenteeism "days_absent ~ tenure + is_manager" --family negbin
  countfit fit claims.csv "claims ~ age + region" --family poisson --exposure years
  countfit fit warpbreaks "breaks ~ wool * tension" --family quasipoisson --json

formulas:
  y ~ a + b         two predictors          y ~ a * b        both, and their interaction
  y ~ .             every other column      y ~ factor(a)    numbers as categories
  y ~ ns(a, df=3)   a smooth curve          y ~ `my name`    a name with spaces
"""


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="countfit",
        description="Regression on counts: absences, claims, clinic visits, crimes.",
        epilog='try:\n  countfit fit absenteeism "days_absent ~ tenure + is_manager" --family negbin',
        formatter_class=RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"countfit {cf.__version__}")
    subparsers = parser.add_subparsers(dest="command", title="commands", metavar="COMMAND")

    fit = subparsers.add_parser(
        "fit",
        help="fit a model and print its rate ratios",
        usage="countfit fit DATA FORMULA --family FAMILY [options]",
        description="Fit a regression on counts. Prints rate ratios, a model summary and findings.",
        epilog=_FIT_EXAMPLES,
        formatter_class=RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    fit.set_defaults(run=commands.fit)
    add_data_argument(fit)
    fit.add_argument("formula", metavar="FORMULA", help='in R\'s notation, such as "visits ~ age + smoker"')
    _add_model_options(fit)
    output = fit.add_argument_group("output")
    output.add_argument("--level", type=float, default=0.95, help="of the intervals (default: 0.95)")
    output.add_argument("--coefficients", action="store_true", help="print coefficients in place of ratios")
    output.add_argument("--json", action="store_true", help="print statistics, coefficients and findings as JSON")

    subparsers.add_parser("datasets", help="list the bundled data sets").set_defaults(run=commands.datasets)
    return parser


def _add_model_options(parser: ArgumentParser) -> None:
    model = parser.add_argument_group("model").add_argument
    model(
        "--family",
        help="negbin (suits most counts), poisson, quasipoisson, negbin1, genpoisson or compoisson; "
        "with --trials: binomial, quasibinomial or betabinomial",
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

    solver = parser.add_argument_group("computation").add_argument
    solver("--start", metavar="JSON", help="""starting values: '{"count": {"age": 0.1}}'""")
    solver("--threads", type=int, metavar="N", help="cores to use (default: all)")


def _column_or_number(text: str) -> str | int:
    return int(text) if text.isdecimal() else text
