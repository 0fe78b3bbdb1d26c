"""`cf.fit`."""

from collections.abc import Mapping, Sequence
from typing import Any

from countfit.api.calling import warn
from countfit.api.model import Fit
from countfit.data.sources import as_table
from countfit.design.options import make_spec


def fit(
    formula: str,
    data: Any,
    *,
    family: str = "auto",
    zeros: str | None = None,
    link: str | None = None,
    exposure: str | None = None,
    trials: str | int | None = None,
    weights: str | None = None,
    freq: str | None = None,
    theta: float | None = None,
    dispersion: str | None = None,
    categorical: Sequence[str] | None = None,
    reference: Mapping[str, Any] | None = None,
    where: str | None = None,
    absorb: str | Sequence[str] | None = None,
    quadrature: int | None = None,
    neighbours: Any = None,
    area: str | None = None,
    cov: str | None = None,
    cluster: str | Sequence[str] | None = None,
    time: str | None = None,
    lags: int | None = None,
    coords: Sequence[str] | None = None,
    cutoff: float | None = None,
    replicates: int | None = None,
    seed: int | None = None,
    start: Mapping[str, Mapping[str, float]] | None = None,
    threads: int | None = None,
    progress: bool | None = None,
    **unknown: Any,
) -> Fit:
    """Fit a regression on counts.

    Parameters
    ----------
    formula
        In R's notation, such as ``"visits ~ age * smoker + (1 | clinic)"``.
        It is interpreted, and never run as Python.
    data
        A pandas, Polars, Arrow or Dask table, a dict of columns, or the path of a file that `read` can read, or
        of a folder or pattern of such files. It is never changed. What exceeds the memory budget is streamed.
    family
        ``"auto"`` chooses one, says why, and uses robust errors. Or name one:
        ``"poisson"``, ``"quasipoisson"``, ``"negbin"``, ``"negbin1"``, ``"genpoisson"`` or ``"compoisson"``;
        for counts with an upper limit, ``"binomial"``, ``"quasibinomial"`` or ``"betabinomial"``.
    zeros
        ``"inflated"``, ``"hurdle"`` or ``"truncated"``. The first two take their own terms after a bar:
        ``"y ~ a + b | c"``.
    link
        ``"log"`` (the default), ``"identity"`` or ``"sqrt"``; for counts with an upper limit,
        ``"logit"`` (the default), ``"probit"`` or ``"cloglog"``.
    exposure
        The column, or product of columns, that says how long or how widely each row was watched.
    trials
        The upper limit of a bounded count, as a column or a number; by default, 1.
    weights
        A column that multiplies each row's log-likelihood, as in R's ``glm``.
    freq
        A column that says how many identical rows each row stands for.
    theta
        Holds the negative binomial's theta at this value.
    dispersion
        A formula such as ``"~ group"`` for the log of the family's dispersion parameter.
    categorical
        Columns to treat as categories although they hold numbers.
    reference
        By column, the level that the others are compared with, or ``countfit.LARGEST``.
    where
        Fit only the rows that meet this condition, such as ``"age >= 18 and region == 'north'"``.
    absorb
        Columns, or combinations such as ``"region:year"``, whose groups each get a fixed effect that is not reported.
    quadrature
        For one scalar random effect: the number of adaptive quadrature points, in place of Laplace's approximation.
    neighbours, area
        Adds a spatial random effect. `neighbours` lists each row's neighbouring rows or, where the column `area`
        says which area a row is in, each area's neighbours by name.
    cov
        The covariance: ``"model"``, ``"HC0"`` to ``"HC3"``, ``"HAC"``, ``"conley"``, ``"bootstrap"``, with `cluster`
        ``"jackknife"``, or with `absorb` and negbin ``"deviance"``. By default it is the model's for a named family,
        and robust for ``"auto"``.
    cluster
        The column, or columns, within whose groups rows may depend on each other.
    time
        The column of periods or dates, for ``cov="HAC"`` and for `Fit.check`.
    lags
        For ``cov="HAC"``: over how many periods rows may depend on each other.
    coords, cutoff
        For ``cov="conley"``: the columns of latitude and longitude, and the distance in km.
    replicates, seed
        For ``cov="bootstrap"``; by default, 1,000 and 0.
    start
        Starting values by part and term, such as ``{"count": {"age": 0.1}}``.
    threads
        How many cores to use; by default, all. The result is the same for any number.
    progress
        Whether long work shows a bar; by default, in a terminal or a notebook.

    Raises
    ------
    CountfitError
        If the input cannot be fitted. The message names the column, the rows and the remedy.
    """
    spec = make_spec(
        formula,
        family=family,
        zeros=zeros,
        link=link,
        exposure=exposure,
        trials=trials,
        weights=weights,
        freq=freq,
        theta=theta,
        dispersion=dispersion,
        categorical=categorical,
        reference=reference,
        where=where,
        absorb=absorb,
        quadrature=quadrature,
        neighbours=neighbours,
        area=area,
        coords=coords,
        cutoff=cutoff,
        cov=cov,
        cluster=cluster,
        time=time,
        lags=lags,
        replicates=replicates,
        seed=seed,
        start=start,
        progress=progress,
        threads=threads,
        **unknown,
    )
    fitted = Fit.of(spec, as_table(data))
    warn(fitted.findings)
    return fitted
