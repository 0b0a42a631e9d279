"""How much a model's trees use each input, and each feature that was derived from those."""

import numpy as np

from boostcore.model.explain.typical_terms import TypicalTerms
from boostcore.model.parts import ModelParts
from boostcore.model.predict.predictor import TreePredictor
from boostcore.model.trees import LEAF


def input_importances(predictor: TreePredictor, kind: str) -> np.ndarray:
    """Each input has its own splits' gain or count, and its fraction of those of the derived features that read it."""
    totals, derivation = _split_totals(predictor, kind), predictor.derivation
    by_input, by_derived = np.split(totals, [len(derivation.schema.names)])
    typical = TypicalTerms(predictor.trees, derivation.schema)
    for feature, total in zip(derivation.features, by_derived, strict=True):
        for key, term in zip(feature.recipe.keys, typical.of(feature), strict=True):
            by_input[key.feature] += total * term.fraction
    return by_input


def derived_table(parts: ModelParts) -> dict[str, np.ndarray]:
    names, recipes = parts.schema.names, [feature.recipe for feature in parts.derived]
    inputs = (tuple(names[at] for at in recipe.inputs) for recipe in recipes)
    gains, counts = (
        _split_totals(parts.predictor, kind)[len(names) :] if recipes else np.empty(0) for kind in ("gain", "count")
    )
    return {
        "feature": len(names) + np.arange(len(recipes)),
        "name": np.array([recipe.name(names, parts.body.n_outputs) for recipe in recipes], object),
        "family": np.array([recipe.family for recipe in recipes], object),
        "inputs": np.fromiter(inputs, object, len(recipes)),
        "gain": gains,
        "count": counts.astype(np.int64),
    }


def _split_totals(predictor: TreePredictor, kind: str) -> np.ndarray:
    trees = predictor.trees
    splits = trees.feature != LEAF
    gains = trees.gain[splits] if kind == "gain" else None
    return np.bincount(trees.feature[splits], gains, len(predictor.extended_schema.names)).astype(np.float64)
