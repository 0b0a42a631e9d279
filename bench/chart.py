"""Draws the README's chart from the table of large fits in docs/benchmarks.md, so that the figures stand once."""

from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, ScalarFormatter

DOCS = Path(__file__).parents[1] / "docs"
CHART = DOCS / "images" / "loss_and_time.svg"
TITLES = {
    "flights": "Flight delays, 246,000 rows\nRMSE",
    "disability": "Disability claims, 421,000 rows\nRMSE",
    "fremtpl2": "Motor claims, 509,000 rows\nPoisson deviance",
    "grocery": "Grocery purchases, 1,102,000 rows\nlog loss",
}
# By library: its name in the legend, its marker and its colour.
STYLES = {
    "boostcore": ("boostcore", "*", "#d1495b"),
    "lightgbm": ("LightGBM", "o", "#2a7ab0"),
    "lightgbm-500x255": ("LightGBM, 500 trees of 255 leaves", "D", "#7fb7dc"),
    "xgboost": ("XGBoost", "s", "#4c9f70"),
    "catboost": ("CatBoost", "^", "#edae49"),
}


def measured_fits() -> list[tuple[str, str, str, str]]:
    """Return the table, library, loss and seconds of each fit on a real table."""
    table = (DOCS / "benchmarks.md").read_text().partition("\n| Table | Library |")[2].partition("\n\n")[0]
    rows = [[cell.strip(" *`") for cell in line.split("|")[1:]] for line in table.splitlines()[2:]]
    return [(name, library, loss, seconds) for name, library, loss, seconds, *_ in rows if name in TITLES and seconds]


def draw(fits: list[tuple[str, str, str, str]]) -> Figure:
    figure = Figure(figsize=(9, 6.4), layout="constrained")
    panels, markers = dict(zip(TITLES, figure.subplots(2, 2).flat, strict=True)), {}
    for name, library, loss, seconds in fits:
        label, marker, colour = STYLES[library]
        point, size = (float(seconds), float(loss)), 260 if library == "boostcore" else 55
        markers[label] = panels[name].scatter(*point, s=size, marker=marker, color=colour)
        panels[name].annotate(f"{seconds} s", point, xytext=(9, -3), textcoords="offset points", fontsize=9)
    for name, axes in panels.items():
        title, loss_name = TITLES[name].split("\n")
        axes.set(xscale="log", title=title, xlabel="Seconds to fit", ylabel=f"Held-out {loss_name}")
        axes.margins(0.2, 0.12)
        axes.xaxis.set(major_formatter=ScalarFormatter(), minor_formatter=NullFormatter())
        axes.spines[["top", "right"]].set_visible(False)
    title = "With no parameters, on two threads. Lower and further left is better."
    figure.legend(markers.values(), markers, loc="outside upper center", ncols=len(markers), title=title, frameon=False)
    return figure


if __name__ == "__main__":
    # Text stays text, and the same figures give the same file.
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "boostcore"}):
        draw(measured_fits()).savefig(CHART, metadata={"Date": None})
