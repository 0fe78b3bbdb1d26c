"""A fit in plain language. It speaks of association, and never reads a wide interval as no effect."""

import math
import re
import textwrap
from html import escape
from typing import Any

from countfit.design.encoding import Variable
from countfit.errors import counted, listed
from countfit.findings import Finding
from countfit.inference.story import Account, Comparison, Ratio, Story
from countfit.numerics.rounding import number
from countfit.present.display import capitalised
from countfit.present.html import framed
from countfit.present.labels import group_name, value_name
from countfit.present.text import WIDTH, plain
from countfit.result import Result

# For a rise, a fall and a multiple.
_Words = tuple[str, str, str]
_MORE, _HIGHER = ("more", "fewer", " times as many"), ("higher", "lower", "-fold higher")
_CAVEATS = {
    "overdispersion": "the counts vary more than this model expects, so it may be too sure of itself",
    "underdispersion": "the counts vary less than this model expects, so the ranges are wider than they need be",
    "excess_zeros": "there are more zeros than this model expects, so it understates the chance of no events",
    "not_converged": "the computation did not finish, so none of these numbers can be trusted",
    "separation": "some groups have too few events, or too few zeros, for a figure to be estimated",
    "collinear": "some predictors repeat each other, so the data cannot tell their shares apart",
    "boundary": "an estimate lies on the edge of what the model allows, where its range is unreliable",
    "few_clusters": "there are few clusters, so the ranges may be too narrow",
    "weak_zero_part": "the data say little about which rows can have no events",
    "offset_not_logged": "the offset seems to lack its log, which would make every figure wrong",
    "exposure_missing": "the model, or a part of it, seems to ignore how long or how widely each row was watched",
    "non_integer": "the outcome is not a whole count, so the ranges may be wrong",
    "no_zeros": "rows without events may be missing from the data, which would make the differences look too small",
    "numeric_codes": "a predictor may hold codes for categories, for which an increase means nothing",
    "nonlinear": "a curve or an interaction is missing, so one figure does not hold for all rows",
    "explosive": "the model expects far too many events at a predictor's extremes",
    "influential": "a few unusual rows move the figures",
    "autocorrelation": "neighbouring periods resemble each other, so the ranges are too narrow",
    "bounded": "the count seems to have an upper limit, which this model ignores",
    "rows_dropped": "many rows were left out, and they may differ from the rest",
    "short_panel": "each group has few rows, so the ranges are too narrow",
    "file_read": "something in the file may have been misread",
}


class Prose(str):
    """Paragraphs, which show themselves wrapped at a prompt and as HTML in a notebook."""

    __slots__ = ()

    def __repr__(self) -> str:
        return "\n".join(
            textwrap.fill(line, WIDTH, subsequent_indent="  " * line.startswith("- ")) for line in self.split("\n")
        )

    @property
    def html(self) -> str:
        blocks = []
        for paragraph in self.split("\n\n"):
            lead, *items = paragraph.split("\n- ")
            blocks.append(f"<p>{escape(lead)}</p>")
            blocks += [f"<ul>{''.join(f'<li>{escape(item)}</li>' for item in items)}</ul>"] if items else []
        return "\n".join(blocks)

    def _repr_html_(self) -> str:
        return framed([self.html])


def explanation(result: Result, story: Story, level: float) -> Prose:
    writer = _Writer(result, story, level)
    paragraphs = [writer.opening(), *map(writer.account, story.accounts)]
    if story.n_left_out:
        paragraphs.append([f"For the other {counted(story.n_left_out, 'predictor')}, see the table of ratios."])
    paragraphs.append([_caveats(result.findings, bool(story.accounts))])
    return Prose("\n\n".join("\n- ".join(map(plain, lines)) for lines in paragraphs if any(lines)))


class _Writer:
    def __init__(self, result: Result, story: Story, level: float) -> None:
        self.result, self.story, self.level = result, story, level
        self.outcome = Variable(result.encoding.formula.outcome).label
        self.is_share = result.family.is_bounded or (result.is_binary and story.per is None)
        self.noun = "chance" if self.is_share else "count" if story.per is None else "rate"
        self.has_said_unsettled = False

    def amount(self, value: float, *, with_unit: bool = True) -> str:
        if self.is_share:
            return f"{number(value * (1 if self.story.per else 100), 3)}%"
        per, exposure = self.story.per, self.result.spec.exposure or "exposure"
        unit = (
            ""
            if per is None or not with_unit
            else f" per unit of {exposure}"
            if per == 1
            else f" per {per:,.0f} units of {exposure}"
        )
        return number(value, 3) + unit

    def opening(self) -> list[str]:
        result, family = self.result, self.result.family
        typical = (
            f"The expected {self.noun} is {self.amount(self.story.typical)} on average."
            if math.isfinite(self.story.typical)
            else ""
        )
        sentences = [
            f"This is a {family.title} model of {self.outcome}, fitted to {counted(result.nobs, 'row')}.",
            typical,
        ]
        if family.is_mixture:
            sentences.append(
                "It has two parts: whether a row can have any events at all, and how many it has if it can."
            )
        elif "zero" in family.parts:
            sentences.append("It has two parts: whether a row has any events, and how many it has if it does.")
        elif family.smallest_count:
            sentences.append("Rows without events were never recorded, so the figures describe rows with at least one.")
        sentences += _about_groups(result)
        if self.story.accounts:
            sentences.append(
                f"Each comparison below holds the other predictors as they are, and has a {100 * self.level:g}% "
                "interval: the range of values that fit the data."
            )
        return [" ".join(filter(None, sentences))]

    def account(self, account: Account) -> list[str]:
        name, lead = account.subject.name, ""
        sentences = [self.comparison(account, each) for each in account.comparisons]
        if account.partners:
            others = f" (averaged over {listed(account.partners[1:])})" if account.partners[1:] else ""
            lead = f"The model lets the association with {name} depend on {account.partners[0]}{others}."
        elif account.subject.levels is None and len(sentences) > 1:
            lead = f"By {name}, from a low value to a middle one to a high one:"
        elif len(sentences) > 1:
            lead = f"By {name}, against {_shown(account.comparisons[0].before)}:"
        if account.n_levels_left_out:
            sentences.append(f"For its {counted(account.n_levels_left_out, 'rarer level')}, see the table of ratios.")
        return [lead, *sentences] if lead else sentences[:1] or [""]

    def comparison(self, account: Account, each: Comparison) -> str:
        name, before, after = account.subject.name, _shown(each.before), _shown(each.after)
        change = f"having {name} = {after} rather than {before}"
        if account.step is not None:
            change = f"each increase of {_shown(account.step)} in {name}"
        held = "".join(f"where {chosen.name} is {_shown(value)}, " for chosen, value in each.held.items())
        opening, ratio = capitalised(held + change), each.ratio
        if math.isnan(ratio.estimate):
            return f"{opening} cannot be judged: the data have no such rows, or cannot tell it from another predictor."
        counts = f"{self.amount(each.changed, with_unit=False)} against {self.amount(each.baseline)}"
        if account.step is not None:
            counts = (
                f"{self.amount(each.baseline)} when {name} is {before}, and "
                f"{self.amount(each.changed, with_unit=False)} when it is {after}"
            )
        if not 0 < ratio.estimate < math.inf:
            return (
                f"{opening} is associated with an expected {self.noun} of {counts}. One side has no events, so no "
                "ratio or interval can be given."
            )
        words = _MORE if self.noun == "count" else _HIGHER
        size = _change(ratio.estimate, words)
        size = f"{size} {self.outcome}" if self.noun == "count" else f"{_article(size)} {self.noun} of {self.outcome}"
        text = f"{opening} is associated with {size} ({_interval(ratio, words)})"
        if account.step is not None and 1 < account.step <= 50:
            text += f", or {_change(ratio.estimate ** (1 / account.step), words)} for each increase of 1"
        text += f". The expected {self.noun} is {counts}."
        return " ".join(
            filter(None, [text, self.verdict(ratio), *(self.in_part(part, own) for part, own in each.by_part.items())])
        )

    def verdict(self, ratio: Ratio) -> str:
        if not ratio.low <= 1 <= ratio.high:
            return ""
        if ratio.low > 0.95 and ratio.high < 1.05:
            return "The direction is unclear, but any such difference is small."
        is_first, self.has_said_unsettled = not self.has_said_unsettled, True
        return "The data do not settle the direction" + (
            ", which is not evidence that the two are alike." if is_first else "."
        )

    def in_part(self, part: str, ratio: Ratio) -> str:
        is_mixture = self.result.family.is_mixture
        if part == "zero":
            subject = (
                "The odds of being a row that can have no events are"
                if is_mixture
                else "The odds of at least one event are"
            )
        else:
            subject = (
                "Among rows that can have events, the count is"
                if is_mixture
                else "Among rows with events, the underlying count is"
            )
        if not 0 < ratio.estimate < math.inf:
            return f"{subject} beyond what the data can estimate."
        return f"{subject} {_change(ratio.estimate)} ({_interval(ratio)})."


def _about_groups(result: Result) -> list[str]:
    if result.effects is None:
        return []
    names = listed(list(dict.fromkeys(group_name(grouping.grouped) for grouping in result.encoding.groupings)))
    if not result.effects.are_random:
        return [
            f"It compares rows only within the same {names}, so lasting differences between those groups play no part."
        ]
    sentences = [f"The figures are for a typical {names}."]
    for grouping, group in zip(result.encoding.groupings, result.effects.groups, strict=True):
        assert group.covariance is not None
        name = group_name(grouping.grouped)
        if grouping.grouped.is_map:
            sentences.append(f"The model lets each {name} resemble its neighbours.")
        if grouping.layout.is_constant and result.family.link.ratio and (sd := math.sqrt(group.covariance[0, 0])):
            low, high = (number(math.exp(side * 1.96 * sd), 2) for side in (-1, 1))
            measure = "odds" if result.family.is_bounded else "count"
            which = "areas" if grouping.grouped.is_map else f"values of {name}"
            sentences.append(f"For 19 in 20 {which}, the {measure} would be {low} to {high} times the typical.")
        elif not grouping.layout.is_constant:
            sentences.append(f"The model also lets the associations themselves differ by {name}.")
    return sentences


def _shown(value: Any) -> str:
    return f"{value:,.6g}" if isinstance(value, float) and not value.is_integer() else value_name(value)


def _change(ratio: float, words: _Words = _HIGHER, more_digits: int = 0) -> str:
    up, down, multiple = words
    if ratio >= 3:
        return number(ratio, 2 + more_digits) + multiple
    if ratio < 0.001:
        return f"nearly 100% {down}"
    percent = abs(100 * (ratio - 1))
    decimals = 0 if 10 <= percent < 99 or percent > 100 else 1 if percent >= 0.1 else 2
    return f"{percent:.{decimals + more_digits}f}% {up if ratio >= 1 else down}"


def _article(phrase: str) -> str:
    return f"{'an' if re.match(r'8|1[18][%.,-]', phrase) else 'a'} {phrase}"


def _interval(ratio: Ratio, words: _Words = _HIGHER) -> str:
    if not math.isfinite(ratio.low + ratio.high):
        return "no interval can be given"
    limits = sorted([ratio.low, ratio.high], reverse=ratio.high < 1)
    for more_digits in range(3):
        first, second = (_change(limit, words, more_digits) for limit in limits)
        if first != second:
            break
    if first.partition(" ")[2] == second.partition(" ")[2] and first[0].isdigit():
        first = first.partition(" ")[0]
    return f"interval {first} to {second}"


def _caveats(findings: tuple[Finding, ...], has_comparisons: bool) -> str:
    warned = dict.fromkeys(
        _CAVEATS[each.code] for each in findings if each.severity == "warning" and each.code in _CAVEATS
    )
    sentences = [f"Take care: {'; '.join(warned)}."] if warned else []
    if has_comparisons:
        sentences.append(
            "These are associations. Something that the model leaves out could lie behind any of them, so they do not "
            "tell what would happen if a predictor were changed."
        )
    return " ".join(sentences)
