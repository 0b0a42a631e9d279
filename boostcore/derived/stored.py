"""Derived features as a model file holds them.

The header lists each one's recipe, and the vocabularies. The arrays of feature i are named `derived<i>_...`. Its keys'
thresholds and tables lie end to end, and its cells are stored as the steps between them, which are small.
"""

from typing import Any

import numpy as np

from boostcore.checks.validators import require
from boostcore.data.binning.binner import MAX_BINS
from boostcore.data.text.words import Vocabulary
from boostcore.derived.derivation import Derivation
from boostcore.derived.feature import DerivedFeature
from boostcore.derived.formulas import Part
from boostcore.derived.recipes import METHODS, Key, Recipe, table_length
from boostcore.runtime.memory import read_only
from boostcore.schema import Schema
from boostcore.storage.archive import Archive


def store_derivation(derivation: Derivation) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """Return the entries of the header, and the arrays."""
    listed, arrays, vocabularies = [], dict[str, np.ndarray](), dict[tuple[str, ...], int]()
    for number, feature in enumerate(derivation.features):
        recipe = feature.recipe
        entry = {"method": recipe.method, "keys": [list(map(int, key)) for key in recipe.keys], "output": recipe.output}
        if recipe.withheld_from:
            entry["withheld_from"] = list(recipe.withheld_from)
        if feature.reads_text:
            entry["vocabulary"] = vocabularies.setdefault(feature.vocabulary.words, len(vocabularies))
            own = {"values": feature.values}
        else:
            entry["n_thresholds"] = [len(each) for each in feature.thresholds]
            own = {"thresholds": np.concatenate(feature.thresholds), "tables": np.concatenate(feature.tables)}
        if feature.cells is not None:
            own |= {"cell_steps": np.diff(feature.cells, prepend=0), "values": feature.values}
        listed.append(entry)
        arrays |= {f"derived{number}_{name}": array for name, array in own.items()}
    return ({"derived": listed, "vocabularies": list(vocabularies)} if listed else {}), arrays


def restore_derivation(archive: Archive, schema: Schema, n_outputs: int) -> Derivation:
    stored = archive.header.get("vocabularies", [])
    require(all(type(word) is str for words in stored for word in words), "its vocabularies")
    vocabularies = [Vocabulary(tuple(words)) for words in stored]
    require(schema.dialect is None or "derived" not in archive.header, "its derived features")
    features = []
    for number, entry in enumerate(archive.header.get("derived", [])):
        recipe, prefix = _restore_recipe(entry, schema, n_outputs), f"derived{number}_"
        if recipe.family == "words":
            require(entry["vocabulary"] in range(len(vocabularies)), "its vocabularies")
            vocabulary, values = vocabularies[entry["vocabulary"]], _vector(archive, f"{prefix}values")
            require(len(values) == len(vocabulary), "the values of its words")
            features.append(DerivedFeature(recipe, vocabulary=vocabulary, values=values))
        else:
            features.append(_restore_formula(archive, prefix, recipe, entry["n_thresholds"], schema))
    return Derivation(schema, tuple(features))


def _restore_recipe(entry: dict[str, Any], schema: Schema, n_outputs: int) -> Recipe:
    if entry["method"] not in METHODS:
        raise ValueError(f"it derives a feature by {entry['method']}, which needs a newer boostcore")
    seeds = tuple(entry.get("withheld_from", ()))
    are_whole = all(type(number) is int for key in [*entry["keys"], [entry["output"]], seeds] for number in key)
    require(are_whole and 0 <= entry["output"] < n_outputs, "a derived feature")
    require(all(part in list(Part) for _, part, _ in entry["keys"]), "the part of a date that it derives")
    keys = tuple(Key(feature, Part(part), run) for feature, part, run in entry["keys"])
    require(all(0 <= key.feature < len(schema.names) and 0 < key.run <= MAX_BINS for key in keys), "a derived feature")
    recipe = Recipe(entry["method"], keys, entry["output"], seeds)
    require(recipe.suits(schema), "the inputs of a derived feature")
    return recipe


def _restore_formula(
    archive: Archive, prefix: str, recipe: Recipe, n_thresholds: list[int], schema: Schema
) -> DerivedFeature:
    require(all(type(each) is int and 0 <= each < MAX_BINS for each in n_thresholds), "a derived feature's thresholds")
    thresholds = _cut(_vector(archive, f"{prefix}thresholds"), n_thresholds)
    require(all((np.append(each[1:], np.inf) > each).all() for each in thresholds), "a derived feature's thresholds")
    lengths = [table_length(recipe, key, schema, n) for key, n in zip(recipe.keys, n_thresholds, strict=True)]
    tables = _cut(_vector(archive, f"{prefix}tables"), lengths)
    if recipe.method != "cross":
        return DerivedFeature(recipe, thresholds, tables)
    cells, values = np.cumsum(_vector(archive, f"{prefix}cell_steps", np.int64)), _vector(archive, f"{prefix}values")
    require((cells[1:] > cells[:-1]).all() and len(values) == len(cells) + 1, "the cells of a cross")
    return DerivedFeature(recipe, thresholds, tables, read_only(cells), values=values)


def _vector(archive: Archive, name: str, dtype: type = np.float64) -> np.ndarray:
    array = archive.array(name, dtype)
    require(array.ndim == 1, f"the shape of {name}")
    return read_only(array)


def _cut(joined: np.ndarray, lengths: list[int]) -> tuple[np.ndarray, ...]:
    require(len(joined) == sum(lengths), "the tables of a derived feature")
    return tuple(np.split(joined, np.cumsum(lengths)[:-1]))
