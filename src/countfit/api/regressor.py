"""`CountRegressor`: `fit` behind scikit-learn's interface."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np

try:
    from sklearn.base import BaseEstimator, RegressorMixin
    from sklearn.pipeline import Pipeline
    from sklearn.utils.validation import check_is_fitted, column_or_1d
except ModuleNotFoundError as error:
    raise ImportError("CountRegressor needs scikit-learn. Install it with: pip install 'countfit[sklearn]'") from error

from countfit.api.calling import numerical
from countfit.api.features import as_features
from countfit.api.fitting import fit
from countfit.data.columns import is_missing
from countfit.data.table import Selection, Table
from countfit.errors import CountfitError
from countfit.formula.parser import parse
from countfit.formula.tree import Chain, Name, Prefix, quoted
from countfit.numerics.arrays import Array
from countfit.prediction.distribution import require_whole_counts, with_distribution
from countfit.prediction.observed import observed
from countfit.prediction.predict import Target
from countfit.prediction.scoring import deviance_explained, held_out_scores


class CountRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Regression on counts, as a scikit-learn estimator.

    Parameters
    ----------
    formula
        The terms, such as ``"ns(age, df=3) + region"``; by default, every column of X that has no other job. The
        columns of an array are x0, x1 and so on. The outcome is always y, which a left side only names.
    exposure, trials
        Columns of X. An exposure may instead be passed to `fit`, `predict` and `score` as an array.
    family, zeros, link, theta, dispersion, categorical, reference, absorb, quadrature, cov, cluster, threads
        As in `countfit.fit`.

    Attributes
    ----------
    fit_
        The `Fit`. A pickle or a deep copy holds it without its rows, like a saved model.
    intercept_, coef_
        The count part's coefficients on the scale of the link. `coef_` exists only where each column of X has exactly
        one, and is 0 for a collinear column. `fit_.coef` has those of any model, by name.
    """

    # An exposure that was given can never be meant to go unused.
    __metadata_request__fit: ClassVar = {"exposure": True}
    __metadata_request__predict: ClassVar = {"exposure": True}
    __metadata_request__score: ClassVar = {"exposure": True}

    def __init__(
        self,
        formula: str | None = None,
        *,
        family: str = "auto",
        zeros: str | None = None,
        link: str | None = None,
        exposure: str | None = None,
        trials: str | int | None = None,
        theta: float | None = None,
        dispersion: str | None = None,
        categorical: Sequence[str] | None = None,
        reference: Mapping[str, Any] | None = None,
        absorb: str | Sequence[str] | None = None,
        quadrature: int | None = None,
        cov: str | None = None,
        cluster: str | Sequence[str] | None = None,
        threads: int | None = None,
    ) -> None:
        self.formula = formula
        self.family = family
        self.zeros = zeros
        self.link = link
        self.exposure = exposure
        self.trials = trials
        self.theta = theta
        self.dispersion = dispersion
        self.categorical = categorical
        self.reference = reference
        self.absorb = absorb
        self.quadrature = quadrature
        self.cov = cov
        self.cluster = cluster
        self.threads = threads

    def fit(self, X: Any, y: Any, sample_weight: Any = None, exposure: Any = None) -> Self:
        """`sample_weight` multiplies each row's log-likelihood. `exposure` is how long each row was watched."""
        if y is None:
            raise CountfitError("CountRegressor requires y to be passed, but the target y is None.")
        if exposure is not None and self.exposure is not None:
            raise CountfitError("The exposure is given both as a column of X and as an array. Keep one of the two.")
        features, options = as_features(self, X, fitting=True), self.get_params()
        if not hasattr(self, "feature_names_in_") and _is_lost(self.exposure, features):
            raise CountfitError(
                f"X has no column names, so the exposure {self.exposure!r} cannot be found. Pass it to fit as an "
                'array or, after a transformer, keep the names with set_output(transform="pandas").'
            )
        outcome, terms = _sides(options.pop("formula"))
        label = getattr(y, "name", None)
        self._outcome = outcome or features.unused_name(label if isinstance(label, str) and label else "y")
        self._weights = features.unused_name("sample_weight")
        self._exposure = None if exposure is None else features.unused_name("exposure")
        added = {self._outcome: column_or_1d(y, warn=True)}
        if sample_weight is not None:
            added[self._weights], options["weights"] = sample_weight, self._weights
        if self._exposure is not None:
            added[self._exposure], options["exposure"] = exposure, self._exposure
        table = features.with_values(added)
        if sample_weight is not None and not np.asarray(table.column(self._weights)).any():
            raise CountfitError("sample_weight is zero in every row, so there is nothing to fit.")
        fitted = fit(f"{quoted(self._outcome)} ~ {terms}", table, **options)
        result = fitted._result
        _require_complete(table, result.encoding.formula.used)
        self.fit_, self._names = fitted, features.names
        has_intercept = result.encoding.layouts["count"].has_intercept
        self.intercept_ = float(result.coefficients("count")[0]) if has_intercept else 0.0
        return self

    @property
    def coef_(self) -> Array:
        """Selectors take each entry for that of a column of X, so any other array would make them keep wrong ones."""
        check_is_fitted(self, "fit_")
        result = self.fit_._result
        layout, variables = result.encoding.layouts["count"], result.encoding.variables
        places = {
            node.name: columns[0]
            for (key, *others), columns in layout.terms.items()
            if not others and len(columns) == 1 and isinstance(node := variables[key].node, Name)
        }
        if places.keys() != set(self._names) or len(places) + layout.has_intercept != len(layout.columns):
            raise AttributeError(
                "coef_ needs exactly one coefficient for each column of X; fit_.coef has them all by name. To select "
                "columns, encode the categories first, leave formula out, and pass any exposure to fit as an array."
            )
        coefficients = result.coefficients("count")
        # The model does without these columns, and one NaN would make a selector keep every column.
        coefficients[result.parts["count"].coordinates.aliased] = 0.0
        return coefficients[[places[name] for name in self._names]]

    def predict(self, X: Any, exposure: Any = None) -> Any:
        """The expected count of each row. With ``exposure=1`` it is a rate."""
        table = self._table(X, exposure)
        return self.fit_.predict(table)

    @numerical
    def score(self, X: Any, y: Any, sample_weight: Any = None, exposure: Any = None) -> float:
        """D squared: the share of the Poisson (or binomial) deviance that is explained, against one common rate."""
        return deviance_explained(self._observed(X, y, sample_weight, exposure))

    @numerical
    def log_likelihood(self, X: Any, y: Any, sample_weight: Any = None, exposure: Any = None) -> float:
        """The mean log probability of y. Unlike `score` it judges the spread, and so can choose a family.

        As ``scoring=CountRegressor.log_likelihood`` it also takes a pipeline or a search that ends in one.
        """
        model, X = _innermost(self, X)
        target = model._observed(X, y, sample_weight, exposure)
        require_whole_counts(target, "probabilities")
        return -target.rows.average(held_out_scores(with_distribution(target, "probabilities"), with_log=True)[1])

    def _table(self, X: Any, exposure: Any, further: Mapping[str, Any] | None = None) -> Table:
        check_is_fitted(self, "fit_")
        features = as_features(self, X, fitting=False)
        if exposure is None and self._exposure is not None:
            raise CountfitError(
                "The model was fitted with an array of exposures, so this needs exposure= too (1 gives rates). In a "
                "search, turn on metadata routing and leave scoring out, or keep the exposure in X and name it: "
                'CountRegressor(exposure="column").'
            )
        if exposure is not None and self._exposure is None:
            raise CountfitError("exposure= was not passed to fit, so it cannot be used here. Pass it to both.")
        table = features.with_values({**(further or {}), **({self._exposure: exposure} if self._exposure else {})})
        _require_complete(table, self.fit_._result.encoding.formula.inputs)
        return table

    def _observed(self, X: Any, y: Any, sample_weight: Any, exposure: Any) -> Target:
        check_is_fitted(self, "fit_")
        further = {self._outcome: column_or_1d(y), self._weights: 1 if sample_weight is None else sample_weight}
        _require_complete(table := self._table(X, exposure, further), list(further))
        if (target := observed(self.fit_._result, table, weights=self._weights)[0]) is None:
            raise CountfitError("No row has both weight and exposure, so there is nothing to score.")
        return target

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        return state | ({"fit_": self.fit_._without_rows()} if "fit_" in state else {})

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.target_tags.positive_only = True
        return tags


def _innermost(estimator: Any, X: Any) -> tuple[CountRegressor, Any]:
    """The regressor within pipelines and searches, and X as it gets there."""
    if isinstance(estimator, CountRegressor):
        return estimator, X
    if isinstance(estimator, Pipeline):
        return _innermost(estimator[-1], estimator[:-1].transform(X) if len(estimator) > 1 else X)
    if hasattr(estimator, "best_estimator_"):
        return _innermost(estimator.best_estimator_, X)
    raise CountfitError(f"log_likelihood needs a CountRegressor, and a {type(estimator).__name__} has no distribution.")


def _sides(formula: Any) -> tuple[str | None, str]:
    """The outcome's name, if it has one, and the terms."""
    if formula is None:
        return None, "."
    if not isinstance(formula, str):
        raise CountfitError(f'formula must be text, as in "age + region", not a {type(formula).__name__}.')
    node = parse(formula, "formula")
    if isinstance(node, Prefix) and node.operator == "~":
        return None, formula.partition("~")[2].strip()
    if not isinstance(node, Chain) or node.operators[0] != "~":
        return None, formula
    if not isinstance(outcome := node.operands[0], Name):
        raise outcome.place.error("The outcome is y as it is passed to fit, so the left side can only name it.")
    # The name itself may hold a tilde.
    return outcome.name, formula.split("~", outcome.name.count("~") + 1)[-1].strip()


def _is_lost(column: Any, table: Table) -> bool:
    return isinstance(column, str) and column.isidentifier() and column not in table


def _require_complete(table: Table, names: Sequence[str]) -> None:
    """Elsewhere such rows are left out. Here that would score each candidate of a search on other rows."""
    for name in names:
        if not table.is_complete(name) and (missing := is_missing(table.column(name))).any():
            raise CountfitError(
                f"Column {name!r} is missing (NaN) in {Selection(table).cite(missing)}. Drop those rows or, in X, "
                "impute them earlier in the pipeline."
            )
