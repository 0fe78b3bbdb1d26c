import re
from html.parser import HTMLParser

import numpy as np
import pytest
from support import assert_mentions, changed

import countfit as cf


class Page(HTMLParser):
    """The tags and the visible text of some HTML."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, text):
        if self.tags[-1] != "style" and text.strip():
            self.texts.append(text.strip())


def cells(shown, label):
    """What follows a label in its line of the printed text."""
    (line,) = (line for line in str(shown).splitlines() if line.startswith(f"{label}  "))
    return re.split(" {2,}", line)[1:]


def warpbreaks(family, **options):
    return cf.fit("breaks ~ wool * tension", cf.datasets.load("warpbreaks"), family=family, **options)


def test_ratios_and_summary_are_rs_numbers_rounded():
    fit = warpbreaks("negbin")
    assert str(fit).startswith("Negative binomial regression of breaks\n")
    assert cells(fit, "Baseline count") == ["44.56", "36.05 to 55.07"]
    assert cells(fit, "wool: B vs A") == ["0.633", "0.465 to 0.863", "-36.7%", "0.004"]
    interaction = "(wool: B vs A) \N{MULTIPLICATION SIGN} (tension: M vs L)"
    assert cells(fit, interaction) == [
        "1.893",
        "1.212 to 2.956",
        "+89.3%",
        "0.005",
    ]
    assert cells(fit, "Rows") == ["54"]
    assert cells(fit, "Log-likelihood") == ["-195.56"]
    assert cells(fit, "Likelihood-ratio test") == ["chi-squared = 25.95 on 5 df, p < 0.001"]
    assert cells(fit, "Pseudo R-squared") == ["0.062 (McFadden)"]
    assert cells(fit, "AIC") == ["405.1"]
    assert re.match(r"12\.08 \(\D+ 3\.30\b", cells(fit, "Theta")[0])


def test_a_quasi_family_shows_an_f_test_and_no_likelihood():
    fit = warpbreaks("quasipoisson")
    # From R's deviances and dispersion: (297.372 - 182.305) / 5 / 3.76388.
    assert cells(fit, "F test") == ["F = 6.114 on 5 and 48 df, p < 0.001"]
    assert not re.search("AIC|ikelihood", str(fit))


def test_coefficients_are_shown_on_request_and_where_there_are_no_ratios():
    summary = warpbreaks("negbin").summary(exponentiate=False, level=0.9)
    assert_mentions(str(summary), "Estimate", "90% interval")
    assert cells(summary, "wool: B vs A")[0] == "-0.4566"
    additive = warpbreaks("poisson", link="identity")
    assert cells(additive, "wool: B vs A")[0] == "-16.33"
    assert "Rate ratio" not in str(additive)


def test_the_setting_is_shown(data):
    table = changed(data, "x", [0, 1], np.nan)
    fit = cf.fit("y ~ x", table, family="negbin", theta=2, exposure="t", weights="w", where="z > 0")
    assert [cells(fit, label) for label in ("Exposure", "Weights", "Where")] == [["t"], ["w"], ["z > 0"]]
    assert_mentions(str(fit), "Baseline rate", "298 (2 more left out)", "held fixed")


def test_estimates_that_are_no_ordinary_numbers_are_named():
    fit = cf.fit("y ~ g + one", {"y": [4, 5, 0, 0], "g": list("aabb"), "one": 1}, family="negbin")
    ratio, words = cells(fit, "g: b vs a")
    assert ratio == "0"
    assert re.fullmatch("[a-z ]+", words)
    assert cells(fit, "one") == ["n/a", "collinear"]
    assert cells(fit, "Theta")[0].startswith("infinite (")


def test_a_ratio_near_one_gets_the_digits_that_show_it(data):
    fit = cf.fit("y ~ x", data.assign(x=data.x * 1e6), family="poisson")
    estimate, interval, *_ = cells(fit, "x")
    low, high = map(float, interval.split(" to "))
    assert 1 < low < float(estimate) < high


def test_text_is_latin_1_within_88_columns(family):
    text = str(warpbreaks(family))
    assert max(map(ord, text)) < 256
    assert max(map(len, text.splitlines())) <= 88


def test_html_says_what_the_text_says(family):
    fit = warpbreaks(family)
    words = " ".join(Page(fit._repr_html_()).texts).replace("). ", "): ").split()
    assert words == [word for word in str(fit).replace("). ", "): ").split() if word.strip("-")]


def fit_with_text_everywhere(text, data):
    """The text is in the outcome's name, a level, the filter and a finding."""
    table = data.assign(g=data.g.replace("c", f"c{text}"), y=data.y * (data.g != "c")).rename(columns={"y": text})
    return cf.fit(f"`{text}` ~ g", table, family="poisson", where=f"`{text}` >= 0")


@pytest.mark.parametrize("text", ["<script>alert(1)</script>", '"><img src=x>', "&lt;i&gt;"])
def test_text_from_the_data_stays_text_in_html(text, data):
    page = Page(fit_with_text_everywhere(text, data)._repr_html_())
    assert page.tags == Page(fit_with_text_everywhere("plain", data)._repr_html_()).tags
    assert sum(text in shown for shown in page.texts) == 5


@pytest.mark.parametrize("text", ["\x1b[2J", "a\rb\nc", "\u202e"], ids=ascii)
def test_text_from_the_data_cannot_steer_a_terminal(text, data):
    shown = str(fit_with_text_everywhere(text, data))
    assert shown.replace("\n", "").isprintable()
    assert ascii(text)[1:-1] in shown
