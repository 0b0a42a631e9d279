"""The settings of plain gradient boosting, for tests whose expected values come from its formulas."""

PLAIN = {
    "learning_rate": 0.1,
    "growth": "best_first",
    "l2_regularization": 0,
    "max_features": 1.0,
    "derived_features": False,
}
