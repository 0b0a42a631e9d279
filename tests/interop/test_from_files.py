"""Foreign files as people save them, and as accidents leave them."""

import json
import pickle
import re
import struct
import subprocess
import sys

import numpy as np
import pytest

from boostcore.interop import from_lightgbm, from_xgboost
from boostcore.interop.importers.ubjson import read_ubjson
from tests.fuzzing.originals import lightgbm_files, xgboost_files

pytest.importorskip("lightgbm")
pytest.importorskip("xgboost")

READERS = {"txt": from_lightgbm, "json": from_xgboost, "ubj": from_xgboost}
ROWS = np.random.default_rng(0).choice([0, 1, 2, 3, 0.5, -1, 99, np.nan], (70, 3))


@pytest.fixture(scope="module")
def files():
    return {"txt": lightgbm_files()[0]} | {form: xgboost_files(form)[0] for form in ("json", "ubj")}


@pytest.fixture
def read(tmp_path):
    def read(form, content):
        (tmp_path / "model").write_bytes(content)
        return READERS[form](tmp_path / "model")

    return read


@pytest.mark.parametrize("form", READERS)
def test_a_cut_file_is_refused_by_its_name(form, files, read):
    for length in range(0, len(files[form].rstrip()), 37):
        with pytest.raises(ValueError, match="model cannot be imported"):
            read(form, files[form][:length])


@pytest.mark.parametrize("form", ["txt", "json"])
def test_a_byte_order_mark_and_windows_line_ends_change_nothing(form, files, read):
    content = json.dumps(json.loads(files[form]), indent=1).encode() if form == "json" else files[form]
    resaved = read(form, b"\xef\xbb\xbf" + content.replace(b"\n", b"\r\n"))
    assert pickle.dumps(resaved) == pickle.dumps(read(form, files[form]))


def test_json_and_ubjson_give_the_same_model(files, read):
    assert pickle.dumps(read("json", files["json"])) == pickle.dumps(read("ubj", files["ubj"]))


@pytest.mark.parametrize(
    ("form", "pattern", "replacement", "cause"),
    [
        ("txt", rb"left_child=-?\d+", b"left_child=99", "children"),
        ("txt", rb"left_child=-?\d+", b"left_child=0", "parent"),
        ("txt", rb"left_child=.*\nright_child=.*", b"left_child=-1 2 1 -2\nright_child=3 -3 -4 -5", "children"),
        ("txt", rb"split_feature=\d+", b"split_feature=3", "feature"),
        ("txt", rb"split_feature=\d+", b"split_feature=-1", "feature"),
        ("txt", rb"num_leaves=\d+", b"num_leaves=9000000000000", "leaf_value"),
        ("txt", rb"leaf_value=\S+", b"leaf_value=nan", "value"),
        ("txt", rb"cat_boundaries=0 1", b"cat_boundaries=0 2000000000", "limit|cat_boundaries"),
        ("txt", rb"(?s)Tree=1.*?(?=Tree=2)", b"", "trees' numbers"),
        ("txt", rb"version=v4", b"version=v9", "'v9'.*pass the Booster"),
        ("txt", rb"pandas_categorical:.*", b"pandas_categorical:" + b"[" * 100_000, "malformed"),
        ("json", rb'"version":\[\d+,\d+', b'"version":[3,99', "XGBoost 3.99 wrote it.*pass the Booster.*predictions"),
        ("json", rb'"version":\[\d+,\d+', b'"version":[99,0', "XGBoost 99.0 wrote it"),
        ("json", rb'"left_children":\[1', b'"left_children":[99', "children"),
        ("json", rb'"left_children":\[1', b'"left_children":[0', "parent"),
        ("json", rb'"left_children":\[1', b'"left_children":["1"', "left_children"),
        ("json", rb'"left_children":\[1', b'"left_children":[1.5', "left_children"),
        ("json", rb'"num_nodes":"\d+', b'"num_nodes":"9000000000000', "length"),
        ("json", rb'"num_class":"3","num_feature":"3', b'"num_class":"3","num_feature":"2000000000', "limit"),
        ("json", rb'"num_class":"3', b'"num_class":"2000000000', "limit"),
        ("json", rb'"categories":\[\d+', b'"categories":[2000000000', "set of categories"),
        ("json", rb'"tree_info":\[0', b'"tree_info":[1', "tree_info"),
        ("json", rb'"trees":', b'"trees":' + b"[" * 100_000, "malformed"),
        ("json", rb"(?s).*", b"binf\0\0\0?", "old binary"),
        ("ubj", rb"(?s)\[\$l#L.{8}", b"[$l#L" + b"\x7f" * 8, "cut short"),
        ("ubj", rb"(?s)\[\$l#L.{8}", b"[$Z#L" + b"\x7f" * 8, "unknown type"),
        ("ubj", rb"(?s)\[\$l#L.{8}", b"[$l#L" + b"\xff" * 8, "length"),
        ("ubj", rb"\[\$l", b"[" * 100_000, "nested"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_an_inconsistent_file_is_refused_with_the_cause(form, pattern, replacement, cause, files, read):
    with pytest.raises(ValueError, match=f"cannot be imported.*({cause})"):
        read(form, re.sub(pattern, lambda _: replacement, files[form], count=1))


def test_the_labels_and_marker_that_an_old_xgboost_estimator_saved(files, read):
    document = json.loads(files["json"])
    document["learner"]["attributes"]["scikit_learn"] = json.dumps({"classes_": ["p", "q", "r"], "missing": 0.5})
    expected = read("json", files["json"]).predict(np.where(ROWS == 0.5, np.nan, ROWS), output="label")
    assert list(read("json", json.dumps(document).encode()).predict(ROWS, output="label")) == [
        "pqr"[k] for k in expected
    ]


def test_ubjson_by_hand():
    content = b"{U\x01a[ZTFi\xffU\xffI\x01\x00D" + struct.pack(">d", 0.1) + b"]i\x01b{#i\x01i\x00Si\x02\xc3\xa9}"
    assert read_ubjson(content) == {"a": [None, True, False, -1, 255, 256, 0.1], "b": {"": "é"}}


def test_files_are_read_without_their_libraries(files, tmp_path):
    for form, content in files.items():
        (tmp_path / form).write_bytes(content)
    program = """
import sys
sys.modules.update(dict.fromkeys(["lightgbm", "xgboost", "sklearn", "scipy", "pandas"]))
from boostcore.interop import from_lightgbm, from_xgboost
for read, form in (from_lightgbm, "txt"), (from_xgboost, "json"), (from_xgboost, "ubj"):
    print(read(f"{sys.argv[1]}/{form}").predict_row({"a": 1, "b": "x", "c": 7}).argmax() > 0)
"""
    result = subprocess.run([sys.executable, "-c", program, tmp_path], capture_output=True, text=True)
    assert result.stdout.split() == ["True"] * 3, result.stderr
