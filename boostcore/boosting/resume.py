"""Going on from an earlier model: its parameters, and whether it was fitted to the same data."""

import hashlib
import itertools
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from boostcore.boosting.parameters import TrainingParameters
from boostcore.checks.messages import printable
from boostcore.checks.parameters import is_auto, model_shaping
from boostcore.checks.validators import whole_number
from boostcore.data.binning.digest import digest_rows, digest_stored
from boostcore.data.binning.empty_columns import narrow_schema
from boostcore.data.rows.rows import Rows
from boostcore.data.tables.numeric_reader import NumericReader
from boostcore.data.tables.targets import relative_weights
from boostcore.losses.loss import Loss
from boostcore.losses.registry import recorded_loss
from boostcore.model.model import Model, parts_of
from boostcore.model.predict.predictor import FIRST_FORMAT_MARK
from boostcore.trees.histogram.training_columns import TrainingColumns

# These belong to one call or to its Dataset.
_NOT_REUSED = ("n_estimators", "early_stopping", "max_bins", "max_categories")


def require_boosted(model: Model) -> None:
    if not isinstance(model, Model) or "leaf_update" not in model.params or parts_of(model).trees.pooling != "sum":
        raise TypeError(f"That needs a gradient-boosted boostcore.Model, such as an estimator's model_, not {model!r}.")


def stored_parameters(model: Model) -> dict[str, Any]:
    """Return a gradient-boosted model's parameters, as `train` takes them."""
    require_boosted(model)
    # Only what a fit records is taken, so that a file cannot set others, such as the path that checkpoints go to.
    recorded, defaults = model.params, model_shaping(TrainingParameters(derived_features=False, n_seeds=1))
    stored = {name: recorded.get(name, default) for name, default in defaults.items() if name not in _NOT_REUSED}
    if isinstance(stored["class_weight"], list) and model.classes is not None:
        if len(stored["class_weight"]) != len(model.classes):
            raise ValueError("The model's class_weight does not have one entry for each of its classes.")
        stored["class_weight"] = dict(zip(model.classes, stored["class_weight"], strict=True))
    return stored


def reused_parameters(earlier: Model, given: Mapping[str, Any]) -> dict[str, Any]:
    explicit = {name: value for name, value in given.items() if not is_auto(value)}
    stored = stored_parameters(earlier)
    # The leaves that were chosen for another depth would keep the trees as they were.
    has_chosen_leaves = "max_leaf_nodes" in (parts_of(earlier).provenance.chosen or ())
    if has_chosen_leaves and explicit.get("max_depth", stored["max_depth"]) != stored["max_depth"]:
        stored["max_leaf_nodes"] = "auto"
    return stored | explicit


def require_same_response(loss: Loss, earlier: Model) -> None:
    parts, name = parts_of(earlier), printable(str(earlier.params.get("loss")))
    # The survival losses share a link with others, but a high score means sooner in one and later in the other.
    is_other_job = (loss.times_events or recorded_loss(earlier.params).times_events) and loss.name != name
    if is_other_job or (loss.link, loss.n_outputs) != (parts.link, parts.body.n_outputs):
        counts = f" That has {parts.body.n_outputs} scores a row, and this {loss.n_outputs}." * (
            loss.n_outputs != parts.body.n_outputs
        )
        raise ValueError(f"The {loss.name} loss cannot go on from a model of {name}.{counts}")


def require_same_members(n_members: int, earlier: Model) -> None:
    """Its trees are dealt back to the members. One can take them all, but any other share would be of no real fit."""
    stored = stored_parameters(earlier)
    if n_members not in (1, stored["n_seeds"] * (2 if stored["growth"] == "mixed" else 1)):
        raise ValueError(
            f"A model of growth={stored['growth']!r} and n_seeds={stored['n_seeds']!r} cannot go on with the same rows "
            f"as the mean of {n_members} fits. Leave both as they are, or fit afresh."
        )


def planned_rounds(earlier: Model) -> int:
    """Return the rounds in all that the earlier fit was to have."""
    planned = 0 if earlier.params.get("early_stopping") else earlier.params.get("n_estimators")
    return int(max(whole_number(0)("The model's n_estimators", planned), earlier.n_rounds))


def digest_training(features: TrainingColumns, rows: Rows, n_threads: int, first_format: bool = False) -> str:
    """Return a digest of the rows' bins, of what else is known of each row, and of how the bins were made.

    The `first_format` took the sparse cells in one run, which processes that each hold some of them cannot.
    """
    columns, per_row = features.columns, [rows.target, rows.weights, rows.offsets, rows.queries]
    cells = NumericReader([*columns.dense.values(), *(each.T for each in per_row if each is not None)])
    numbers = 0 if rows.shard.global_rows is None else rows.shard.global_rows
    own_sum, sparse = digest_rows(cells, numbers, n_threads), [columns.starts, columns.rows, columns.bins]
    if not first_format:
        own_sum += digest_stored(columns.starts, columns.rows, columns.bins, numbers)
        sparse = [np.zeros_like(columns.starts), columns.rows[:0], columns.bins[:0]]
    described = (
        narrow_schema(features.plan.binning.schema, features.plan.searched).to_json(),
        [each is None for each in per_row],
        rows.comm.allreduce(sum, own_sum) % 2**64,
    )
    digest = hashlib.sha256(repr(described).encode())
    digest.update(repr([zlib.crc32(np.ascontiguousarray(each).data) for each in [*sparse, columns.zero_bins]]).encode())
    grouped = [column for column in features.plan.category_columns.values() if not column.keeps_codes]
    thresholds = filter(len, features.plan.binning.thresholds.values())
    for array in [*thresholds, *(each for column in grouped for each in column.groupings)]:
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


def has_digest(model: Model, digest: str, features: TrainingColumns, rows: Rows, n_threads: int) -> bool:
    """Whether a model was last fitted to these rows, which have this `digest`."""
    if is_of_first_format(model) and not rows.comm.is_distributed:
        digest = digest_training(features, rows, n_threads, first_format=True)
    return last_data(model)[0] == digest


def mark_data(digest: str, n_other: int) -> str:
    """Return the fingerprint of a model that was fitted to the data of `digest` after `n_other` rounds on others."""
    return f"{digest}@{n_other}" if n_other else digest


def last_data(model: Model) -> tuple[str, int]:
    """Undo `mark_data`."""
    digest, _, n_other = (parts_of(model).predictor.fingerprint or "").partition("@")
    return digest.removeprefix(FIRST_FORMAT_MARK), min(int(n_other or 0), model.n_rounds)


def is_of_first_format(model: Model) -> bool:
    """Whether it comes from a file of version 1, and so may have another fingerprint on the same data."""
    return (parts_of(model).predictor.fingerprint or "").startswith(FIRST_FORMAT_MARK)


def may_be_of_rows(checkpoint: Model, rows: Rows, loss: Loss) -> bool:
    """Whether a checkpoint of the first format starts where a fit on these rows would, which is all that it tells."""
    if not is_of_first_format(checkpoint):
        return False
    if last_data(checkpoint)[1] or checkpoint.params.get("early_stopping"):  # its start came from other rows
        return True
    weights = relative_weights(rows.weights, rows.comm)
    start = loss.starting_scores(checkpoint.params.get("init"), rows.target, weights, rows.offsets, rows.comm)
    return np.array_equal(start, parts_of(checkpoint).trees.start)


def extends(later: Model, earlier: Model) -> bool:
    first_values = parts_of(earlier).trees.value
    return np.array_equal(parts_of(later).trees.value[: len(first_values)], first_values)


def require_kept_promises(params: TrainingParameters, earlier: Model) -> None:
    """More rounds cannot move the model's start, nor bring its trees under new constraints. Those must be lists."""
    stored = stored_parameters(earlier)
    directions = itertools.zip_longest(params.monotonic_cst or (), stored["monotonic_cst"] or ())
    is_changed = {
        "init": params.init not in (None, stored["init"]),
        "monotonic_cst": any(new and new != old for new, old in directions),
        "interaction_cst": params.interaction_cst not in (None, stored["interaction_cst"]),
    }
    if params.derived_features != "auto" and set(params.derived_features or ()) - set(stored["derived_features"] or ()):
        raise ValueError("A fit that goes on from a model can derive only what that does. Leave derived_features out.")
    if changed := [name for name in is_changed if is_changed[name]]:
        raise ValueError(f"The earlier rounds were not fitted under this {changed[0]}. Leave it out, or fit afresh.")
