"""`EventsFit`: a fitted self-exciting process, and every question that can be put to it."""

import math
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
import pandas as pd
from scipy import special

from countfit.api.calling import numerical
from countfit.design.options import check_choice, check_level, check_seed
from countfit.errors import CountfitError
from countfit.events.document import SavedEvents, as_text
from countfit.events.process import Process
from countfit.findings import Finding
from countfit.numerics.arrays import Array
from countfit.numerics.rounding import number, p_phrase, with_interval
from countfit.numerics.tails import critical_value
from countfit.present.display import Display, Grid
from countfit.present.summary import Findings
from countfit.rates.shown import Shown
from countfit.writing import write_atomically

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_TERMS = ("background", "branching", "decay", "spread")


class EventsFit(Shown):
    """Its attributes are the `background` (events per unit of time that nothing triggered), the `branching` (events
    that each one triggers directly), the `decay` (one over their mean delay), the `spread` (with places: the standard
    deviation of their offset along either axis) and `loglik`.
    """

    def __init__(
        self,
        process: Process,
        order: Array,
        findings: tuple[Finding, ...],
        notes: tuple[str, ...],
        saved: SavedEvents | None = None,
    ) -> None:
        self._process, self._order, self._notes, self._saved = process, order, notes, saved
        self.background, self.branching, self.decay, *spread = map(float, np.exp(process.best.point))
        self.spread = spread[0] if spread else None
        self.bandwidth = None if process.best.bandwidth is None else float(process.best.bandwidth)
        self.loglik = process.best.loglik
        self.findings: list[Finding] = Findings(findings)

    @numerical
    def tidy(self, level: float = 0.95) -> pd.DataFrame:
        """Each parameter with its standard error, and an interval that is Wald's on the log scale."""
        best = self._process.best
        estimates, errors = np.exp(best.point), np.sqrt(best.covariance.diagonal())
        factor = np.exp(critical_value(check_level(level), math.inf) * errors)
        columns = {"term": _TERMS[: len(estimates)], "estimate": estimates, "std_error": estimates * errors}
        return pd.DataFrame(columns | {"conf_low": estimates / factor, "conf_high": estimates * factor})

    @numerical
    def glance(self) -> dict[str, Any]:
        """Statistics of the whole fit. `ks_p_value` tests the residuals, and is generous since they were fitted."""
        if self._saved is not None:
            return dict(self._saved.glance)
        best, n = self._process.best, len(self._order)
        # On the rescaled clock, the events of a right model are those of a Poisson process of rate 1.
        uniform = np.sort(-np.expm1(-self._process.residuals()))
        distance = float(np.abs(uniform - (np.arange(n) + 0.5) / n).max() + 0.5 / n)
        return {
            "nobs": n,
            "duration": self._process.clock.length,
            "loglik": self.loglik,
            "null_loglik": best.null_loglik,
            "aic": 2 * len(best.point) - 2 * self.loglik,
            "triggered_share": float(best.triggered.mean()),
            "ks_statistic": distance,
            "ks_p_value": float(special.kolmogorov(distance * math.sqrt(n))),
            "converged": best.converged and not best.is_too_wide,
        }

    @numerical
    def intensity(self, times: Any = None, coords: Any = None) -> Array:
        """Expected events per unit of time just before each of `times`, by default the events' own.

        With `coords`, a place for each time or one time for all places, it is also per unit of area. After the end
        it assumes that nothing more has happened.
        """
        if self._saved is not None and times is not None and coords is None:
            return self._saved.intensity(self._process.clock.elapsed("times", times))
        process = self._history
        if times is None and coords is None:
            return self._as_given(process.intensity(process.times))
        at = process.clock.elapsed("times", times)
        if coords is None:
            return np.where(at < 0, np.nan, process.intensity(at))
        if process.region is None:
            raise CountfitError("This process was fitted without places. Leave coords out, or fit it with them.")
        where = process.region.flat(coords)
        if len(at) not in (1, len(where)):
            raise CountfitError(f"times has {len(at):,} values for {len(where):,} places. Give one each, or just one.")
        return np.where(at < 0, np.nan, process.local_intensity(np.broadcast_to(at, len(where)), where))

    @numerical
    def residuals(self) -> Array:
        """The events expected between each one and the one before. Under the model they are exponential with mean 1."""
        return self._as_given(self._history.residuals())

    def triggered(self) -> Array:
        """Each event's chance of having been triggered by an earlier one."""
        return self._as_given(self._history.best.triggered)

    @numerical
    def simulate(self, seed: Any = 0) -> pd.DataFrame:
        """Another history of the same watch: each event's `time`, any place, and `generation` (0 if untriggered)."""
        return self._process.simulate(check_seed(seed))

    @numerical
    def plot(self, kind: str = "intensity", ax: Any = None) -> "Figure":
        """`kind` is "intensity", "residuals" or, with places, "map"."""
        from countfit.events import plots  # Matplotlib takes a third of a second to load.

        drawers = {"intensity": plots.intensity, "residuals": plots.residuals, "map": plots.background_map}
        return drawers[check_choice("kind", kind, drawers)](self._history, ax)

    def predict(self, *arguments: Any, **options: Any) -> NoReturn:
        """Refused: there are no rows to predict."""
        raise CountfitError("A process of events has no rows to predict. Use intensity() or simulate().")

    def predict_interval(self, *arguments: Any, **options: Any) -> NoReturn:
        """Refused, as `predict` is."""
        self.predict()

    def save(self, path: Any) -> Path:
        """Write the model as JSON that lists no events. `countfit.load` opens it."""
        return write_atomically(path, self.to_json())

    @numerical
    def to_json(self) -> str:
        """What `save` writes."""
        if self._saved is not None:
            return as_text(self._saved)
        process = self._process
        excess = process.intensity(np.nextafter([process.clock.length], np.inf))[0] - self.background
        law = replace(process, times=np.zeros(0), places=None, best=replace(process.best, triggered=np.zeros(0)))
        return as_text(SavedEvents(law, float(excess), self.glance(), tuple(self.findings), self._notes))

    @property
    def _history(self) -> Process:
        if self._saved is not None:
            raise CountfitError("A saved process holds no events, and this needs them. Use cf.fit_events again.")
        return self._process

    def _as_given(self, values: Array) -> Array:
        placed = np.empty(len(values))
        placed[self._order] = values
        return placed

    def _display(self) -> Display:
        process, glance = self._process, self.glance()
        unit = "day" if process.clock.is_dates else "unit of time"
        distance = "km" if process.region is not None and process.region.frame is not None else "units of the map"
        labels = [f"Background, per {unit}", "Branching, per event", f"Decay, per {unit}", f"Spread, in {distance}"]
        rows = []
        for label, row in zip(labels, self.tidy().itertuples(), strict=False):
            estimate, low, high = with_interval([row.estimate, row.conf_low, row.conf_high], is_ratio=False)
            rows.append([label, estimate, *(["", ""] if low == "n/a" else [f"{low} to {high}", number(row.std_error)])])
        watch = process.clock.shown(np.array([0.0, process.clock.length]))
        if isinstance(watch, pd.DatetimeIndex) and watch.is_normalized:
            # A watch that ends at midnight is known by its last day.
            watch = pd.DatetimeIndex([watch[0].date(), (watch[1] - pd.Timedelta(hours=12)).date()])
        first, last = watch.astype(str)
        setting = [
            ("Events", f"{glance['nobs']:,}, watched from {first.removesuffix('.0')} to {last.removesuffix('.0')}")
        ]
        if self.bandwidth is not None:
            smoothing = (
                "even" if math.isinf(self.bandwidth) else f"smoothed over {number(self.bandwidth, 3)} {distance}"
            )
            setting.append(("Background", smoothing))
        gain = self.loglik - glance["null_loglik"]
        fits = "no sign of misfit" if glance["ks_p_value"] > 0.05 else "the gaps are not as the model expects"
        summary = [
            ("Log-likelihood", f"{self.loglik:,.2f}, which is {gain:,.2f} more than without triggering"),
            ("Residuals", f"{fits} (Kolmogorov-Smirnov, {p_phrase(glance['ks_p_value'])})"),
        ]
        notes = self._notes
        if self.branching:
            delay = f"{number(math.log(2) / self.decay, 3)} {'days' if process.clock.is_dates else 'units of time'}"
            summary.insert(0, ("Triggered", f"{glance['triggered_share']:.0%} of the events, half within {delay}"))
            notes += ("A background that changes in time, as with seasons, is mistaken for triggering.",)
        title = "Self-exciting process in " + ("time" if self.spread is None else "space and time")
        grid = Grid("", ["", "Estimate", "95% interval", "Std. error"], rows)
        return Display(title, setting, [grid], summary, tuple(self.findings), notes)
