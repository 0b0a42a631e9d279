"""What gradient descent and component-wise boosting share: from the caller's rows to a loss, and to a Model."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from boostcore.checks.parameters import model_shaping
from boostcore.data.rows.rows import RawRows
from boostcore.data.tables.labels import storable_classes
from boostcore.data.tables.schema_inference import find_columns, infer_schema
from boostcore.data.tables.targets import class_positions, find_classes, numeric_target, relative_weights
from boostcore.linear.problem import Targets
from boostcore.losses.loss import Loss
from boostcore.losses.registry import CLASSIFICATION_LOSSES, resolve_loss
from boostcore.model.additive import Additive
from boostcore.model.model import Model
from boostcore.model.parts import ModelParts
from boostcore.model.provenance import Provenance
from boostcore.model.seen_rows import SeenRows
from boostcore.runtime.memory import contiguous
from boostcore.schema import Schema
from boostcore.training.unused import refuse_unused_loss_settings


@dataclass(frozen=True, eq=False)
class LinearTask:
    schema: Schema
    classes: np.ndarray | None
    loss: Loss

    @classmethod
    def learn(cls, given: RawRows, params: Any, classes: np.ndarray | None = None) -> "LinearTask":
        """`params` must be checked. Its "auto" Huber delta is resolved in place."""
        refuse_unused_loss_settings(params)
        categorical = find_columns(given.table.all_names(), params.categorical_features, "categorical_features")
        schema = infer_schema(given.table, categorical, params.max_categories, given.offset_source, ordinal=False)
        if params.loss in CLASSIFICATION_LOSSES:
            classes = find_classes(given.target if classes is None else classes)
            return cls(schema, classes, resolve_loss(params, len(classes), given.target, None))
        return cls(
            schema, None, resolve_loss(params, None, numeric_target(given.target), relative_weights(given.weights))
        )

    def targets(self, given: RawRows, weights: np.ndarray) -> Targets:
        values = numeric_target(given.target) if self.classes is None else class_positions(given.target, self.classes)
        self.loss.check_rows(values, given.offsets)
        return Targets(contiguous(values, np.float64), weights, given.offsets)

    def model(self, body: Additive, params: Any, history: dict[str, list[float]], seen: SeenRows) -> Model:
        classes = None if self.classes is None else storable_classes(self.classes)
        return Model(
            ModelParts(
                schema=self.schema,
                body=body,
                link=self.loss.link,
                classes=classes,
                params=model_shaping(params),
                history=history,
                provenance=Provenance(seen=(seen,)),
            )
        )
