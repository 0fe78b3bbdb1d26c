"""A fitted series run forwards from some period, many times over."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from countfit.data.table import Selection
from countfit.design.encode import encode_new
from countfit.errors import CountfitError
from countfit.families import FAMILIES
from countfit.families.inputs import FAR, Predictors
from countfit.numerics.arrays import Array, Reals
from countfit.prediction.predict import PREDICTION_TYPES, Target
from countfit.series.feedback import dense_columns
from countfit.series.outlook import Outlook

# A path is held at a mean of 1e15, beyond which NumPy cannot draw a count, and is then reported as infinite.
_TOP = 34.5


@dataclass(frozen=True)
class Course:
    """Periods to run through, from the outlook on. `columns` has a row for each, centred as the fit's are."""

    outlook: Outlook
    columns: Array
    offset: Array

    @classmethod
    def through(cls, outlook: Outlook, inputs: Selection) -> "Course":
        result, dynamics = outlook.result, outlook.dynamics
        rows, usable = encode_new(outlook.encoding, result.family, inputs, 1)
        if usable is not None:
            raise CountfitError(
                f"A predictor is missing in {inputs.cite(~usable)}. Each period builds on the last, so fill it in."
            )
        n = len(rows)
        rows.numbers.update({name: [wave] for name, wave in dynamics.waves(outlook.first + np.arange(n)).items()})
        for name, value in zip(dynamics.count_terms + dynamics.mean_terms, outlook.seen_past, strict=True):
            rows.numbers[name] = [np.full(n, value)]
        target = Target(result, rows)
        if (unknown := target.undetermined(PREDICTION_TYPES["link"])) is not None:
            raise CountfitError(
                f"The fitted periods never show the combination of values in {inputs.cite(unknown)}, so they say "
                "nothing about it. Drop the term that is collinear."
            )
        design = target.model.designs["count"]
        units = np.eye(len(result.parts["count"].names))
        columns = dense_columns(target.model, [design.column_slots(unit) for unit in units]).T
        return cls(outlook, columns, np.broadcast_to(rows.offsets.get("count", 0.0), n))

    def run(self, paths: int, generator: np.random.Generator, *, uncertain: bool) -> Iterator[tuple[Array, Array]]:
        """Each period's means and counts. Paths that are `uncertain` each draw parameters of their own."""
        outlook, dynamics = self.outlook, self.outlook.dynamics
        part = outlook.result.parts["count"]
        parameters, log_theta = self._parameters(paths, generator, uncertain)
        coefficients = part.coordinates.centred(parameters)
        family = FAMILIES["poisson" if log_theta is None else "negbin"]
        n_fixed = len(part.names) - len(dynamics.past_counts) - len(dynamics.past_means)
        counts, means = (deque[Reals](history, len(history)) for history in (outlook.counts, outlook.means))

        def combined(weights: Array, fixed: Array, past: list[Reals]) -> Reals:
            return fixed @ weights[:n_fixed] + sum(w * value for w, value in zip(weights[n_fixed:], past, strict=True))

        for columns, offset in zip(self.columns[:, :n_fixed], self.offset, strict=True):
            past = [counts[-lag] for lag in dynamics.past_counts] + [means[-lag] for lag in dynamics.past_means]
            past = [value - centre for value, centre in zip(past, part.coordinates.centres[n_fixed:], strict=True)]
            eta = combined(coefficients, columns, past) + offset
            # Of the directions in which the estimate is infinite, the first to move a period decides it.
            for direction in reversed(part.coordinates.directions):
                move = combined(direction, columns, past)
                eta = np.where(np.abs(move) > 1e-6, FAR * np.sign(move), eta)
            eta = np.broadcast_to(np.clip(eta, -FAR, _TOP), paths)
            y = family.sample(generator, Predictors(eta, log_theta))
            base = offset if dynamics.feedback == "rates" else 0.0
            counts.append(np.log1p(y) - base)
            means.append(eta - base)
            yield np.select([eta == _TOP, eta > -FAR], [np.inf, np.exp(eta)], 0.0), np.where(eta == _TOP, np.inf, y)

    def _parameters(self, paths: int, generator: np.random.Generator, uncertain: bool) -> tuple[Array, Reals]:
        """The count part's parameters, a column for each path, and log theta unless the counts are Poisson."""
        result = self.outlook.result
        place, drawn = result.parts["count"].place, result.parameters[:, None]
        if uncertain:
            if not np.isfinite(result.covariance).all():
                raise CountfitError("This fit has no standard errors, so it has no intervals. See its findings.")
            scale = np.sqrt(result.covariance.diagonal()) + 1e-300
            values, vectors = np.linalg.eigh(result.covariance / scale / scale[:, None])
            root = scale[:, None] * vectors * np.sqrt(np.maximum(values, 0.0))
            drawn = drawn + root @ generator.standard_normal((len(drawn), paths))
        if result.spec.theta is not None:
            return drawn[place], np.log(result.spec.theta)
        if "dispersion" not in result.parts or result.parts["dispersion"].irregular:
            return drawn[place], None
        # Near the Poisson, log theta has a huge error and 1 / theta a sound one, so that is what varies.
        alpha = np.exp(-result.parameters[-1]) * (1 + result.parameters[-1] - drawn[-1])
        return drawn[place], -np.log(np.maximum(alpha, 1e-12))


def central(values: Array, level: float) -> Array:
    """The limits of the central share `level` of some draws, themselves draws."""
    return np.quantile(values, [(1 - level) / 2, (1 + level) / 2], method="inverted_cdf")
