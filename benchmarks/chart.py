"""Draw the first table of docs/speed.md, so that the chart cannot disagree with it: python benchmarks/chart.py"""

import re
from pathlib import Path

from matplotlib.figure import Figure

DOCS = Path(__file__).parents[1] / "docs"
WIN, LOSS = "#1f6f8b", "#b5532a"


def ratios():
    """By the first cell of each row, the number in bold."""
    table = re.search(r"(^\|.*\n)+", (DOCS / "speed.md").read_text("utf-8"), re.MULTILINE)[0]
    return {name: float(ratio) for name, ratio in re.findall(r"^\| (.+?) \|.*\*\*([\d.]+)", table, re.MULTILINE)}


def draw(found):
    figure = Figure(figsize=(9, 0.32 * len(found) + 1), layout="constrained")
    ax = figure.subplots()
    colours = [WIN if ratio >= 1 else LOSS for ratio in found.values()]
    bars = ax.barh(list(found), [ratio - 1 for ratio in found.values()], 0.65, left=1, color=colours)
    ax.bar_label(bars, [f"{ratio:g}\N{MULTIPLICATION SIGN}" for ratio in found.values()], padding=3)
    ax.axvline(1, color="#444444", linewidth=0.8)
    ax.set(xscale="log", xlim=(0.4, 2 * max(found.values())), ylim=(len(found) - 0.4, -0.6))
    ax.set_xlabel("The fastest peer's time over countfit's (log scale)")
    ax.xaxis.set_major_formatter("{x:g}")
    ax.tick_params(axis="y", length=0)
    ax.spines[["top", "right", "left"]].set_visible(False)
    return figure


if __name__ == "__main__":
    draw(ratios()).savefig(DOCS / "images" / "speed.png", dpi=110, metadata={"Software": None})
