"""Each kind of plot, drawn from numbers that were computed elsewhere."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from countfit.data.columns import level_name
from countfit.design.encoding import Variable
from countfit.design.options import check_choice, check_level
from countfit.design.scenarios import Input
from countfit.diagnostics import curves
from countfit.errors import CountfitError
from countfit.inference import groups
from countfit.numerics.rounding import number
from countfit.prediction.predict import Target
from countfit.present.canvas import (
    BLUE,
    COLOURS,
    GREY,
    INK,
    MARKERS,
    ORANGE,
    PALE,
    axes_for,
    figure_of,
    label,
    legend,
    log_scale,
    name_levels,
    name_points,
    scatter,
    short,
)
from countfit.present.display import by_part, capitalised, is_baseline
from countfit.present.labels import term_labels, value_name
from countfit.present.parts import part_wording
from countfit.result import Result

_MOST_COEFFICIENTS = 50


KINDS = (
    "coefficients",
    "frequencies",
    "rootogram",
    "residuals",
    "qq",
    "variance",
    "influence",
    "effect",
    "random_effects",
)


def plot(
    kind: str,
    result: Result,
    fitted: Callable[[], Target],
    given: Any,
    variable: Any,
    by: Any,
    level: Any,
    against: Sequence[tuple[str | None, Target]],
) -> Figure:
    """The coefficients need no rows, so those are asked for only when they are wanted."""
    check_choice("kind", kind, KINDS)
    if kind != "effect" and ((variable is not None and kind != "random_effects") or by is not None):
        raise CountfitError(f'variable and by belong to plot("effect"), not to {kind!r}. Leave them out.')
    if kind not in ("coefficients", "effect", "random_effects") and level is not None:
        raise CountfitError(f"The {kind} plot has no interval whose level can be set. Leave level out.")
    if against and kind != "frequencies":
        raise CountfitError(f'against belongs to plot("frequencies"), not to {kind!r}. Draw each fit on its own ax.')
    level = 0.95 if level is None else check_level(level)
    if kind == "coefficients":
        ax = coefficients(result, given, level)
    elif kind == "random_effects":
        ax = random_effects(result, given, variable, level)
    elif kind == "effect":
        ax = effect(fitted(), given, variable, by, level)
    elif kind in ("frequencies", "rootogram"):
        ax = frequencies(fitted(), given, hanging=kind == "rootogram", against=against)
    else:
        drawers: dict[str, Callable[[Target, Any], Axes]] = {
            "residuals": residuals,
            "qq": qq,
            "variance": variance,
            "influence": influence,
        }
        ax = drawers[kind](fitted(), given)
    return figure_of(ax)


def _outcome(result: Result) -> str:
    return Variable(result.encoding.formula.outcome).label


def _model_name(result: Result) -> str:
    family = result.family
    return capitalised(family.title) + ("" if family.has_likelihood else " (stand-in)")


def coefficients(result: Result, given: Any, level: float) -> Axes:
    is_ratio = result.family.link.ratio is not None
    lines = [
        (part, name, numbers[:, column], is_baseline(result, part, column))
        for part, numbers in by_part(result, level).items()
        for column, name in enumerate(term_labels(result.encoding, part))
    ]
    lines = [line for line in lines if not line[3]] or lines
    title = f"{part_wording(result, 'count').ratio}s" if is_ratio else "Coefficients"
    title = f"{title if all(line[0] == 'count' for line in lines) or not is_ratio else 'Ratios'} for {_outcome(result)}"
    if len(lines) > _MOST_COEFFICIENTS:
        title += f": the clearest {_MOST_COEFFICIENTS} of {len(lines):,}"
        clearest = np.argsort([-np.nan_to_num(abs(line[2][2])) for line in lines])[:_MOST_COEFFICIENTS]
        lines = [lines[place] for place in np.sort(clearest)]
    parts = list(dict.fromkeys(line[0] for line in lines))
    ax = axes_for(given, 1.3 + 0.3 * max(len(lines) + (len(parts) > 1) * len(parts), 3))
    values = np.array([line[2][[0, 4, 5]] for line in lines]).reshape(-1, 3)
    # One hopeless interval must not squeeze the others into a dot.
    values = np.exp(np.where(np.isfinite(values), np.clip(values, -25, 25), np.nan)) if is_ratio else values
    names: list[str] = []
    for place, ((part, name, numbers, _), (estimate, low, high)) in enumerate(zip(lines, values, strict=True)):
        if parts != ["count"] and (place == 0 or lines[place - 1][0] != part):
            subject = part_wording(result, part).subject
            heading = f"{part.capitalize()} part" + (f": {'odds of ' * (part == 'zero')}{subject}" if subject else "")
            ax.text(
                0.01,
                len(names),
                heading,
                transform=ax.get_yaxis_transform(),
                va="center",
                fontsize=9,
                fontstyle="italic",
                color=COLOURS[parts.index(part)],
                backgroundcolor="white",
            )
            names.append("")
        colour = COLOURS[parts.index(part)]
        ax.plot([low, high], [len(names)] * 2, color=colour, linewidth=1.8, solid_capstyle="round")
        ax.plot(estimate, len(names), MARKERS[parts.index(part)], color=colour, markersize=5.5)
        names.append(short(name, 40) + ("" if np.isfinite(numbers[0]) else " (no estimate)"))
    ax.axvline(1.0 if is_ratio else 0.0, color=GREY, linewidth=0.9, linestyle="--", zorder=1)
    if is_ratio:
        log_scale(ax, "x", np.append(values, 1.0))
    ax.set_yticks(range(len(names)), names, parse_math=False)
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    ax.grid(axis="x", color="#ececec")
    label(ax, title, f"{'Ratio (log scale)' if is_ratio else 'Estimate'}, with {100 * level:g}% interval", "")
    return ax


def frequencies(
    fitted: Target, given: Any, *, hanging: bool = False, against: Sequence[tuple[str | None, Target]] = ()
) -> Axes:
    """`against` holds other fits of the same rows, each with its name if it was given one."""
    fits = [(None, fitted), *against]
    if len(fits) > len(COLOURS) - 1:
        raise CountfitError(f"One plot can tell {len(COLOURS) - 1} fits apart, not {len(fits)}. Give against fewer.")
    lines = [curves.bars(each) for _, each in fits]
    # A truncated fit has no bar for 0, and a bounded one none beyond its trials.
    bars, widest = max(zip(lines, (each for _, each in fits), strict=True), key=lambda pair: len(pair[0].edges))
    if not all(np.isin(line.edges, bars.edges).all() and line.width == bars.width for line in lines):
        raise CountfitError("These fits allow different counts, and so share no bars. Draw each on its own ax.")
    ax, places, scaled = axes_for(given), np.arange(len(bars.edges)), np.sqrt if hanging else np.asarray
    observed = scaled(bars.observed)
    handles: list[Any] = [
        ax.bar(places, observed, 0.85, bottom=scaled(bars.expected) - observed if hanging else 0, color=PALE)
    ]
    for line, colour, marker in zip(lines, COLOURS[1:], MARKERS, strict=False):
        own = np.searchsorted(bars.edges, line.edges)
        handles += ax.plot(own, scaled(line.expected), marker=marker, color=colour, markersize=3.5, linewidth=1.4)
    if hanging:
        ax.axhline(0, color=INK, linewidth=0.9)
    else:
        ax.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
    stride = -(-len(places) * (len(f"{bars.edges[-1]:,.0f}") + 2) // 56)
    ticks = [*places[:-stride:stride], places[-1]]
    is_open = widest.rows.trials is None or bars.edges[-1] < widest.rows.most_trials
    ax.set_xticks(ticks, [f"{bars.edges[tick]:,.0f}{'+' if tick == places[-1] and is_open else ''}" for tick in ticks])
    names = [name or _model_name(each.result) for name, each in fits]
    if len(set(names)) < len(names):
        names = [name or f"Model {place}: {_model_name(each.result)}" for place, (name, each) in enumerate(fits, 1)]
    legend(ax, handles, ["Observed", *(names if against else [f"Expected: {names[0]}"])])
    grouped = f" (in groups of {bars.width:,})" if bars.width > 1 else ""
    title = "Rootogram: in a good fit, bars end near 0" if hanging else "Observed and expected counts"
    label(
        ax,
        title,
        _outcome(fitted.result) + grouped,
        "Square root of the number of rows" if hanging else "Number of rows",
    )
    return ax


def residuals(fitted: Target, given: Any) -> Axes:
    cloud, ax = fitted.on_pool(curves.residual_cloud), axes_for(given)
    means = cloud.means[cloud.shown]
    points = scatter(ax, means, cloud.values[cloud.shown])
    (line,) = ax.plot(*cloud.trend, color=ORANGE, linewidth=2, marker="o", markersize=3.5)
    ax.axhline(0, color=INK, linewidth=0.9)
    if means.min() > 0 and means.max() > 20 * means.min():
        log_scale(ax, "x", means)
    legend(ax, [points, line], ["A row" if len(means) == fitted.result.nobs else "A sample of rows", "Local mean"])
    label(
        ax,
        "Residuals: a good fit shows an even band",
        f"Expected {_outcome(fitted.result)}",
        f"{cloud.kind.capitalize()} residual",
    )
    return ax


def qq(fitted: Target, given: Any) -> Axes:
    cloud, ax = fitted.on_pool(curves.residual_cloud), axes_for(given)
    expected, observed, low, high = curves.normal_scores(cloud.values)
    band = ax.fill_between(expected, low, high, color="#e4e4e4", linewidth=0)
    ax.plot(expected[[0, -1]], expected[[0, -1]], color=INK, linewidth=0.9)
    points = ax.scatter(expected, observed, 12, color=BLUE, linewidths=0, zorder=3)
    legend(ax, [points, band], ["Residuals", "95% range if the model is right"])
    label(ax, "Residuals: a good fit follows the line", "Normal quantile", f"{cloud.kind.capitalize()} residual")
    return ax


def variance(fitted: Target, given: Any) -> Axes:
    (means, observed, modelled), ax, family = (
        fitted.on_pool(curves.variance_by_mean),
        axes_for(given),
        fitted.result.family,
    )
    handles = [
        ax.scatter(means, observed, 30, color=BLUE, zorder=3),
        *ax.plot(means, modelled, color=ORANGE, linewidth=2, marker="_" if len(means) < 2 else ""),
    ]
    names = ["Observed, in groups of rows", capitalised(family.title)]
    if family.title != "Poisson" and not family.is_bounded:
        handles += ax.plot(means, means, color=GREY, linewidth=1.2, linestyle="--")
        names.append("Poisson")
    if len(means) and observed.min() > 0 and means.max() > 20 * means.min():
        log_scale(ax, "x", means)
        log_scale(ax, "y", [*observed, *means])
    else:
        ax.set_ylim(bottom=0)
    legend(ax, handles, names)
    label(ax, "How the variance grows with the mean", f"Expected {_outcome(fitted.result)}", "Variance")
    return ax


def influence(fitted: Target, given: Any, *, name_rows: bool = True) -> Axes:
    rows, ax = curves.influence_cloud(fitted), axes_for(given)
    largest = rows["distance"].max()
    scatter(ax, rows["leverage"], rows["pearson"], 6 + 160 * rows["distance"] / (largest or 1.0))
    ax.axhline(0, color=INK, linewidth=0.9)
    ax.margins(0.1)
    # In a balanced design the leverages differ only by rounding, which the axis must not magnify.
    ax.set_xlim(0, 1.12 * rows["leverage"].max() or 1.0)
    named = rows.head(3 * name_rows)
    name_points(ax, named["leverage"], named["pearson"], named["name"].tolist())
    label(ax, f"Influence: area is Cook's distance (up to {largest:.2g})", "Leverage", "Pearson residual")
    return ax


def effect(fitted: Target, given: Any, variable: Any, by: Any, level: float) -> Axes:
    found = fitted.on_pool(lambda pool: curves.effect(pool, variable, by, level))
    ax, result = axes_for(given), fitted.result
    handles, n_lines = [], len(found.lines)
    for place, table in enumerate(found.lines.values()):
        x, colour = table.iloc[:, 0], COLOURS[place]
        if found.variable.levels is None and len(x) > 2:
            ax.fill_between(x, table["conf_low"], table["conf_high"], color=colour, alpha=0.16, linewidth=0)
            handles += ax.plot(
                x, table["estimate"], color=colour, linewidth=2, linestyle=("-", "--", "-.", ":")[place % 4]
            )
            if x.dtype.kind == "M":
                ax.tick_params(axis="x", labelrotation=30)
            elif x.dtype.kind in "iu":
                ax.xaxis.set_major_locator(MaxNLocator(integer=True))
            continue
        dodged = np.arange(len(x)) + (place - (n_lines - 1) / 2) * min(0.16, 0.7 / n_lines)
        ax.vlines(dodged, table["conf_low"], table["conf_high"], color=colour, linewidth=1.8)
        handles += ax.plot(dodged, table["estimate"], MARKERS[place], color=colour, markersize=6)
        name_levels(ax, [value_name(value) for value in x])
    if found.by is not None:
        legend(
            ax,
            handles,
            [
                number(value, 3) if isinstance(value, float) and value % 1 else value_name(value)
                for value in found.lines
            ],
            _with_unit(fitted, found.by),
        )
    ax.set_ylim(0, 1.08 * ax.get_ylim()[1])
    ax.grid(axis="y", color="#ececec")
    unit = (
        ""
        if found.per is None
        else f" per {found.per:,.0f} {'trials' if result.family.is_bounded else result.spec.exposure or 'of exposure'}"
    )
    label(
        ax,
        f"{_outcome(result)} by {found.variable.name}, with {100 * level:g}% intervals",
        _with_unit(fitted, found.variable),
        f"Expected {_outcome(result)}{unit}",
    )
    return ax


def _with_unit(fitted: Target, chosen: Input) -> str:
    return chosen.name + " (days)" * (chosen.kind_in(fitted.rows) == "m")


def random_effects(result: Result, given: Any, group: Any, level: float, *, name_groups: bool = True) -> Axes:
    """Those of one grouping, the first unless `group` names it, in the order of its first effect."""
    table = groups.random_effects(result, level)
    group = table["group"].iloc[0] if group is None else check_choice("variable", group, list(table["group"].unique()))
    terms = dict(iter(table[table["group"] == group].groupby("term", sort=False)))
    order = np.argsort(next(iter(terms.values()))["estimate"].to_numpy())
    n_groups, order = len(order), order[np.unique(np.linspace(0, len(order) - 1, 300).astype(int))]
    is_named = name_groups and n_groups <= 40
    ax, is_few = axes_for(given, max(4.0, 1.2 + 0.17 * n_groups * is_named)), n_groups <= 80
    # A slope has its own unit, and so a panel of its own.
    width, panels = 1 / (len(terms) - 0.1), [ax]
    if len(terms) > 1:
        panels = [axes_for(ax.inset_axes((place * width, 0, 0.9 * width, 0.94))) for place in range(len(terms))]
        ax.set(xticks=[], yticks=[], frame_on=False)
        ax.xaxis.labelpad = 22
        if given is None:
            figure_of(ax).set_figwidth(max(6.4, 1.9 * len(terms)))
    for panel, (term, own) in zip(panels, terms.items(), strict=True):
        shown, heights = own.iloc[order], np.arange(len(order))
        panel.hlines(heights, shown["conf_low"], shown["conf_high"], BLUE if is_few else PALE, linewidth=1.2)
        panel.plot(shown["estimate"], heights, "o", color=BLUE, markersize=4 if is_few else 1.5)
        panel.axvline(0, color=GREY, linewidth=0.9, linestyle="--")
        names = [short(level_name(name), 30) for name in shown["level"]] * (is_named and panel is panels[0])
        panel.set_yticks(range(len(names)), names, parse_math=False)
        if panel is not ax:
            panel.set_title(short(term, 22), fontsize=10, color=INK, parse_math=False)
            panel.xaxis.set_major_locator(MaxNLocator(4))
            panel.ticklabel_format(axis="x", scilimits=(-3, 4))
    side = "" if is_named else f"{n_groups:,} groups, in order"
    lone = f": {next(iter(terms))}" if len(terms) == 1 and "Intercept" not in terms else ""
    label(
        ax, f"Random effects of {group}{lone}", f"Effect on the scale of the link, with {100 * level:g}% interval", side
    )
    return ax
