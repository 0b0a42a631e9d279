"""Names, labels and classes cannot act on a terminal or break a picture."""

import io
from xml.etree import ElementTree

import matplotlib as mpl
import numpy as np
import pytest
from matplotlib.figure import Figure

import boostcore as bc
from boostcore import plot
from boostcore.checks.messages import printable
from boostcore.interop import to_lightgbm
from boostcore.storage.archive import pack

BAD = "\x1b\x00\x9b\u202e\ud800\uffff"
NAME, LABEL, CLASS = (f"\x1b$a_{BAD}<&\n{word}$" for word in ("name", "label", "class"))
NUMBERS = np.arange(30.0)
BY_LABEL, BY_NUMBER = {NAME: [LABEL, "b", "c"] * 10}, {NAME: NUMBERS}
CLASSES = np.array([CLASS, "y", "z"] * 10, object)
TWO_CLASSES = np.array([CLASS] * 15 + ["y"] * 15, object)


def metric(y, raw):
    return 0.0


metric.__name__ = NAME


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a\x1b[2J\r\n\tb\x7f\x85", r"a\x1b[2J\r\n\tb\x7f\x85"),
        ("\u202egnp.exe\u2066\u200f\u2028", r"\u202egnp.exe\u2066\u200f\u2028"),
        ("\udcff\uffff", r"\udcff\uffff"),
    ],
)
def test_what_cannot_be_printed_is_escaped(text, expected):
    assert printable(text) == expected


@pytest.mark.parametrize("text", ["größe", "価格\u3000円", "می\u200cرود", "👩\u200d🔬", "10\xa0kg", r"C:\new 'a' $5"])
def test_ordinary_text_stays_as_it_is(text):
    assert printable(text) == text


@pytest.mark.parametrize("X", [BY_LABEL, BY_NUMBER])
def test_a_tree_as_text_has_one_printable_line_for_each_branch_and_leaf(X):
    lines = bc.DecisionTreeClassifier(max_depth=1).fit(X, CLASSES).model_.to_text().split("\n")
    assert [line.isprintable() for line in lines] == [True] * 4


def stepped(X, y):
    return bc.ComponentwiseClassifier(n_estimators=3).fit(X, y)


PLOTS = {
    "tree": lambda ax: plot.tree(bc.DecisionTreeClassifier().fit(BY_LABEL, CLASSES), ax=ax),
    "importances": lambda ax: plot.importances(bc.DecisionTreeClassifier().fit(BY_LABEL, CLASSES), ax=ax),
    "bars": lambda ax: plot.partial_effect(stepped(BY_LABEL, CLASSES), NAME, ax=ax),
    "curve": lambda ax: plot.partial_effect(stepped(BY_NUMBER, CLASSES), NAME, NUMBERS, ax=ax),
    "coefficients": lambda ax: plot.coefficient_paths(stepped(BY_LABEL, CLASSES), ax=ax),
    "costs": lambda ax: plot.cost_paths(stepped(BY_LABEL, CLASSES), ax=ax),
    "lines": lambda ax: plot.fitted_lines(stepped(BY_NUMBER, TWO_CLASSES), BY_NUMBER, TWO_CLASSES, ax=ax),
    "metric": lambda ax: plot.learning_curves(
        bc.GradientBoostingRegressor(n_estimators=2, metrics=[metric]).fit(BY_NUMBER, NUMBERS), ax=ax
    ),
}


@pytest.mark.parametrize("draw", PLOTS.values(), ids=PLOTS)
def test_a_plot_is_well_formed_svg_with_the_text_escaped(draw):
    with mpl.rc_context({"svg.fonttype": "none"}):
        draw(Figure().subplots()).figure.savefig(svg := io.BytesIO(), format="svg")
    shown = "".join(ElementTree.fromstring(svg.getvalue()).itertext())
    assert r"\x1b$a_" in shown
    assert not set(BAD) & set(shown)


@pytest.mark.parametrize("character", "\x7f\x9b\u202e\ud800")
def test_lightgbms_text_file_refuses_a_name_that_cannot_be_printed(character, tmp_path):
    model = bc.DecisionTreeRegressor().fit({f"a{character}": NUMBERS}, NUMBERS).model_
    with pytest.raises(ValueError, match="cannot hold the name"):
        to_lightgbm(model, tmp_path / "model")


def test_the_error_about_a_file_escapes_its_name_and_content(tmp_path):
    (path := tmp_path / "\x1b[2J").write_bytes(pack({"format": NAME}, {}))
    with pytest.raises(ValueError, match="it holds a") as raised:
        bc.load(path)
    assert str(raised.value).isprintable()
