"""Draws the README's chart from the first table of docs/benchmarks.md, so that the figures stand once."""

from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure

DOCS = Path(__file__).parents[1] / "docs"
CHART = DOCS / "images" / "speed.svg"


def measured_ratios() -> dict[str, str]:
    """Return each work's ratio to the first library that it is set against."""
    table = (DOCS / "benchmarks.md").read_text().partition("\n| Work | Against |")[2].partition("\n\n")[0]
    rows = [[cell.strip(" *").replace("`", "") for cell in line.split("|")[1:]] for line in table.splitlines()[2:]]
    return {f"{work}\nagainst {peer}": ratio for work, peer, _, _, ratio, *_ in rows if work and peer != "one thread"}


def draw(ratios: dict[str, str]) -> Figure:
    figure = Figure(figsize=(8, 0.36 * len(ratios) + 0.6), layout="constrained")
    axes = figure.subplots()
    bars = axes.barh(list(ratios), [float(ratio) for ratio in ratios.values()], color="#2a7ab0")
    axes.bar_label(bars, [f"{ratio}×" for ratio in ratios.values()], padding=3)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(xlabel="Times as fast, on two threads. The line marks the other library.", ylim=(len(ratios) - 0.5, -0.5))
    axes.tick_params(axis="y", labelsize=8, length=0)
    axes.spines[["top", "right"]].set_visible(False)
    return figure


if __name__ == "__main__":
    # Text stays text, and the same figures give the same file.
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "boostcore"}):
        draw(measured_ratios()).savefig(CHART, metadata={"Date": None})
