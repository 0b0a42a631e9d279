"""What decision trees, forests and AdaBoost share: their parameters, their training rows, and the way to a Model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from boostcore.checks import validators as accept
from boostcore.checks.parameters import AUTO, model_shaping, parameter
from boostcore.collective.row_shard import RowShard
from boostcore.data.binning.bin_mapper import Binning
from boostcore.data.binning.bin_table import NO_COLUMNS
from boostcore.data.binning.binner import MAX_BINS
from boostcore.data.rows.rows import RawRows, Rows
from boostcore.data.tables.columns import as_levels
from boostcore.data.tables.containers import read_table
from boostcore.data.tables.labels import storable_classes
from boostcore.data.tables.schema_inference import find_columns, infer_schema
from boostcore.data.tables.targets import find_classes, relative_weights
from boostcore.limits import FEW_CATEGORIES, MAX_LISTED_ROWS, check_dense_cells, require_at_most
from boostcore.model.model import Model
from boostcore.model.parts import ModelParts
from boostcore.model.predict.predictor import TreePredictor
from boostcore.model.provenance import Provenance
from boostcore.model.seen_rows import SeenRows
from boostcore.numerics.exact_sums import summarise
from boostcore.runtime.threads import count_threads
from boostcore.training.common_parameters import CommonParameters, count_features
from boostcore.training.task import Task
from boostcore.trees.assembly import assemble
from boostcore.trees.cart.impurity import Criterion
from boostcore.trees.cart.learner import WeightedLearner, WeightedSettings
from boostcore.trees.cart.ranks import Ranks
from boostcore.trees.core.target_statistics import TargetStatistics
from boostcore.trees.core.tree import BinnedTree
from boostcore.trees.histogram.training_columns import TreeFeatures

MAX_EXACT_ROWS = 20_000
# More than the values that an exact search meets, so that one more row loses nothing.
MAX_FINE_BINS = MAX_BINS * 128
CLASS_CRITERIA = ("gini", "entropy", "error")


@dataclass(kw_only=True, repr=False, eq=False)
class WeightedTreeParameters(CommonParameters):
    criterion: Any = parameter("squared_error", accept.one_of("squared_error"), "The impurity that splits lower.")
    max_depth: Any = parameter(None, accept.whole_number(1, also=(None,)), "The most splits from root to leaf.")
    max_leaf_nodes: Any = parameter(
        None, accept.whole_number(2, also=(None,)), "The most leaves in a tree. The best splits are made first."
    )
    min_samples_leaf: Any = parameter(1, accept.whole_number(1), "The fewest rows in a leaf, whatever their weights.")
    ccp_alpha: Any = parameter(
        0.0, accept.non_negative_number(), "The cost of a leaf in cost-complexity pruning. At 0 nothing is pruned."
    )
    max_bins: Any = parameter(
        "auto",
        accept.whole_number(2, MAX_FINE_BINS, also=(*AUTO, None)),
        f"The most bins for a feature's values, up to {MAX_FINE_BINS:,}, or None for exact splits. "
        '"auto" is exact up to 20,000 rows. Above that it is the most, but 255 for the weak trees of AdaBoost.',
    )


@dataclass(kw_only=True, repr=False, eq=False)
class ClassCriterionParameter:
    criterion: Any = parameter(
        "gini", accept.one_of(*CLASS_CRITERIA), 'The impurity that splits lower: "gini", "entropy" or 0/1 "error".'
    )


class WeightedRows:
    """Rows with a float64 target, which for classes is their position, and weights that average 1."""

    def __init__(self, X: Any, y: Any, sample_weight: Any, classify: bool) -> None:
        table = read_table(X)
        if table.n_rows == 0:
            raise ValueError("X has no rows, and training needs at least one.")
        require_at_most(table.n_rows, MAX_LISTED_ROWS, "rows", "X", "Gradient boosting takes more.")
        given = RawRows.read(table, y, sample_weight)
        self.given = given
        self.classes = find_classes(given.target) if classify else None
        self.n_classes = 0 if self.classes is None else len(self.classes)
        self.targets = Task(self.classes).encode(Rows(NO_COLUMNS, given.target, None)).target
        weights = relative_weights(given.weights)
        self.weights = np.ones(len(self.targets)) if weights is None else weights

    @property
    def are_all_alike(self) -> bool:
        columns = map(self.given.table.column, range(self.given.table.n_columns))
        return not any(np.ptp(as_levels(column).positions) for column in columns)


class TreeTable:
    """The rows' features, ordered or binned once for any number of trees. `params` must be checked."""

    def __init__(self, rows: WeightedRows, params: WeightedTreeParameters, auto_bins: int = MAX_FINE_BINS) -> None:
        self.rows, self.params, self.n_threads = rows, params, count_threads(params.n_jobs)
        table = rows.given.table
        check_dense_cells(table.n_rows, table.n_columns)
        if params.max_bins == "auto":
            params.max_bins = None if table.n_rows <= MAX_EXACT_ROWS else auto_bins
        categorical = find_columns(table.all_names(), params.categorical_features, "categorical_features")
        self._schema = infer_schema(table, categorical, params.max_categories)
        binning = Binning.learn(table, self._schema, params.max_bins, self.n_threads)
        residuals = (summarise(rows.targets * rows.weights).total / table.n_rows - rows.targets) * rows.weights
        shard, seed = RowShard(table.n_rows), params.random_state
        statistics = TargetStatistics(residuals[None], rows.weights[None], shard, seed, None, out_of_fold=False)
        bins = binning.apply(table, self.n_threads)
        self._features = features = TreeFeatures(binning, bins, statistics, self.n_threads)
        columns = [features.columns.column(position) for position in range(features.columns.n_columns)]
        # A few categories are split exactly as in C&RT. The price comes in gradually, so that one more is no cliff.
        n_categories = np.zeros(table.n_columns)
        n_categories[list(self._schema.non_numbers)] = [len(f.categories) for f in self._schema.non_numbers.values()]
        price_factors = np.clip(n_categories[features.feature_of] / FEW_CATEGORIES - 1, 0, 1)
        self.ranks = Ranks(columns, features.n_bins, features.is_set, features.exact_values, price_factors)

    def out_of_bag_ranks(self) -> Ranks:
        features, bins = self._features, self._features.left_out_rows()
        columns = [bins.column(position) for position in range(bins.n_columns)]
        return Ranks(columns, features.n_bins, features.is_set, features.exact_values)

    def learner(self, n_threads: int, max_features: Any = None) -> WeightedLearner:
        n_features = count_features(max_features, len(self._schema.names), len(self._features.searched))
        settings = WeightedSettings(
            criterion=Criterion[self.params.criterion.upper()],
            max_leaves=self.params.max_leaf_nodes,
            max_depth=self.params.max_depth,
            min_rows=self.params.min_samples_leaf,
            n_features=self._features.count_columns(n_features),
            ccp_alpha=self.params.ccp_alpha,
            seed=self.params.random_state,
        )
        return WeightedLearner(self.ranks, self.rows.targets, self.rows.n_classes, settings, n_threads)

    def model(self, trees: Sequence[BinnedTree], link: str, history: dict[str, list[float]], **pooling: Any) -> Model:
        """Two classes have one output, and more have one each. `pooling` goes to `Trees`."""
        n_outputs = self.rows.n_classes if self.rows.n_classes > 2 else 1
        return Model(
            ModelParts(
                schema=self._schema,
                body=TreePredictor(
                    assemble(self._features, np.zeros(n_outputs), trees, n_outputs, **pooling), self._schema
                ),
                link=link,
                classes=None if self.rows.classes is None else storable_classes(self.rows.classes),
                provenance=Provenance(
                    seen=(SeenRows.of_table(self.rows.given.table, self._schema, self.rows.targets),)
                ),
                params=model_shaping(self.params),
                history=history,
            ).without_idle_labels()
        )
