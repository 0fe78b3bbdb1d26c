"""The commands, their flags and their help."""

from argparse import ArgumentParser, RawDescriptionHelpFormatter
from typing import Any

import countfit as cf
from countfit.cli import app, commands, tools
from countfit.cli.options import add_model_options
from countfit.cli.sources import add_data_argument
from countfit.cli.subcommand import add_command

_FIT_EXAMPLES = """examples:
  countfit fit absenteeism "days_absent ~ tenure + is_manager" --explain --check
  countfit fit claims.csv "claims ~ age + region" --exposure years --report claims.html
  countfit fit warpbreaks "breaks ~ wool * tension" --family quasipoisson --json

formulas:
  y ~ a + b         two predictors          y ~ a * b        both, and their interaction
  y ~ .             every other column      y ~ factor(a)    numbers as categories
  y ~ ns(a, df=3)   a smooth curve          y ~ `my name`    a name with spaces
"""
_COMPARE_EXAMPLES = """examples:
  countfit compare warpbreaks "breaks ~ wool + tension" "breaks ~ wool * tension"
  countfit compare warpbreaks "breaks ~ wool * tension" --family poisson --family negbin --cv 5
  countfit compare claims.csv small.json large.json --table table.xlsx
"""


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="countfit",
        description="Regression on counts: absences, claims, clinic visits, crimes.",
        epilog='try:\n  countfit fit absenteeism "days_absent ~ tenure + is_manager"',
        formatter_class=RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"countfit {cf.__version__}")
    subparsers = parser.add_subparsers(dest="command", title="commands", metavar="COMMAND")

    def command(name: str, usage: str, summary: str, epilog: str = "") -> ArgumentParser:
        return add_command(subparsers, getattr(commands, name), f"countfit {name} {usage}", summary, epilog)

    _describe(command("describe", "DATA [options]", "summarise a table, and find its counts"))
    _fit(
        command(
            "fit",
            "DATA FORMULA [options]",
            "fit a model and print its rate ratios, summary and findings",
            _FIT_EXAMPLES,
        )
    )
    _compare(
        command(
            "compare",
            "DATA MODEL [MODEL ...] [options]",
            "set models side by side, and test nested ones",
            _COMPARE_EXAMPLES,
        )
    )
    _did(
        command(
            "did",
            "DATA FORMULA --unit COLUMN --time COLUMN --treated CONDITION [options]",
            "estimate a treatment's effect by difference in differences",
        )
    )
    _predict(command("predict", "MODEL DATA [options]", "predict new rows from a saved model, as CSV"))
    app.register(subparsers)
    tools.register(subparsers)
    command("datasets", "", "list the bundled data sets")
    return parser


def _describe(parser: ArgumentParser) -> None:
    add_data_argument(parser)
    parser.add_argument("--outcome", metavar="COLUMN", help="the count to look at (default: the likeliest)")
    parser.add_argument("--by", action="append", default=[], metavar="COLUMNS", help="split it by these columns")
    parser.add_argument("--against", metavar="COLUMN", help="and by this predictor, along which --plot draws it")
    parser.add_argument(
        "--bands",
        type=lambda text: int(text) if text.isdecimal() else text.rstrip(",").split(","),
        metavar="N",
        help="cut that number or date into so many (default: 10), or at edges such as 40,65",
    )
    parser.add_argument("--exposure", metavar="COLUMN", help="time or size at risk, for rates")
    parser.add_argument("--plot", metavar="FILE", help="draw it, by default as histograms: .png, .svg or .pdf")


def _table_output(parser: ArgumentParser) -> Any:
    output = parser.add_argument_group("output").add_argument
    output("--level", type=float, default=0.95, help="of the intervals (default: 0.95)")
    output("--ci", default="wald", help="wald (default), or profile for likelihood intervals")
    output("--coefficients", action="store_true", help="show coefficients in place of ratios")
    output("--table", metavar="FILE", help="write a table for a paper: .md, .tex, .html, .xlsx or .csv")
    output("--json", action="store_true", help="print statistics, coefficients and findings as JSON")
    return output


def _fit(parser: ArgumentParser) -> None:
    add_data_argument(parser)
    parser.add_argument("formula", metavar="FORMULA", help='in R\'s notation, such as "visits ~ age + smoker"')
    add_model_options(parser)
    output = _table_output(parser)
    output("--explain", action="store_true", help="add the result in plain language")
    output("--check", action="store_true", help="run every diagnostic, the costly ones too")
    output("--report", metavar="FILE", help="write an HTML report with findings, prose and plots")
    output("--save", metavar="FILE", help="write the model as JSON, for countfit predict")


def _compare(parser: ArgumentParser) -> None:
    add_data_argument(parser)
    parser.add_argument(
        "models", nargs="+", metavar="MODEL", help="a formula, fitted with each --family, or a model saved from DATA"
    )
    add_model_options(parser, several_families=True)
    folds = parser.add_argument_group("cross-validation (--seed deals the folds)")
    folds.add_argument(
        "--cv",
        type=lambda text: int(text) if text.isdecimal() else text,
        metavar="FOLDS",
        help="add cross-validated scores: a number of folds, or a column of fold labels",
    )
    by = folds.add_mutually_exclusive_group().add_argument
    by("--cv-by", metavar="COLUMN", help="hold its groups out whole (default: by --time, --cluster or random groups)")
    by("--cv-by-row", dest="cv_by", action="store_const", const=False, help="hold out single rows regardless")
    _table_output(parser)


def _did(parser: ArgumentParser) -> None:
    add_data_argument(parser)
    flag = parser.add_argument
    flag("formula", metavar="FORMULA", help='the outcome and any predictors that change over time: "crimes ~ 1"')
    flag("--unit", required=True, metavar="COLUMN", help="whose count each row holds")
    flag("--time", required=True, metavar="COLUMN", help="periods or dates")
    flag("--treated", required=True, metavar="CONDITION", help='true under treatment: "lit and year >= 2021"')
    flag("--exposure", metavar="COLUMN", help="time or size at risk")
    flag("--cluster", metavar="COLUMN", help="groups of units that were treated together (default: the unit)")
    flag("--weights", metavar="COLUMN", help="multiplies each row's counts")
    flag("--where", metavar="CONDITION", help="use only these rows")
    flag("--level", type=float, default=0.95, help="of the intervals (default: 0.95)")
    flag("--plot", metavar="FILE", help="draw the event study: .png, .svg or .pdf")


def _predict(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a file that countfit fit --save wrote")
    add_data_argument(parser)
    output = parser.add_argument_group("output").add_argument
    output("--type", default="response", help="response (default), link, count or zero")
    output("--interval", metavar="KIND", help="add an interval: mean for the expected count, count for a new one")
    output("--level", type=float, help="of the interval (default: 0.95)")
    output("--no-random", dest="random", action="store_false", help="set every random effect to 0")
    output("--output", metavar="FILE", help="write the CSV here, and print nothing")
