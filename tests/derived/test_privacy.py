"""A model's file holds words and labels that many different rows share, and no others."""

import io
import pickle
import re
import zipfile

import numpy as np
import pytest

from boostcore import Dataset
from tests.derived.orders import families_of, fit, orders

pytestmark = pytest.mark.usefixtures("either_way")
X, Y = orders(600)
ROWS = np.arange(len(Y))
# A name in four notes, and a shop of one row. Both go with targets that are worth remembering.
X.loc[:3, "note"], X.loc[4, "shop"] = [f"great for Quenneville {each}" for each in "abcd"], "Pemberley"
Y[:5] += 2


def header_of(model, path):
    model.save(path)
    with zipfile.ZipFile(io.BytesIO(path.read_bytes())) as archive:
        return archive.read("header.json").decode().lower()


@pytest.mark.parametrize(
    "rows",
    [ROWS, np.tile(ROWS, 4), np.append(ROWS, np.tile(ROWS[:60], 3))],
    ids=["each once", "each four times", "a tenth oversampled"],
)
def test_no_whole_cell_rare_word_or_rare_label_is_saved(rows, tmp_path):
    model = fit(Dataset(X.iloc[rows], Y[rows]))
    assert "words" in families_of(model)
    header = header_of(model, tmp_path / "model")
    assert '"lovely"' in header
    assert re.findall(r"ref\d+|quenneville|pemberley", header) == []
    assert pickle.loads(pickle.dumps(model)).categories["note"] == ()


def test_nor_after_going_on_with_other_rows(tmp_path):
    model = fit(Dataset(X, Y), init_model=fit(Dataset(*orders(600, seed=1))))
    assert re.findall(r"ref\d+|quenneville|pemberley", header_of(model, tmp_path / "model")) == []


def test_labels_go_with_the_last_tree_that_reads_them():
    assert fit(Dataset(X, Y)).truncate(0).categories == {"note": (), "shop": (), "item": ()}
