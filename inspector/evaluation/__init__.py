"""Compares a model's predictions with the labels, to tell whose fault each miss is.

A miss may be the model's, the recipe's or the label's. `reading` loads predictions and checks them,
`matching` pairs them with objects, and `metrics`, `suspects` and `slices` draw conclusions.
"""

from inspector.evaluation.evaluation import Evaluation, evaluate
from inspector.evaluation.predictions import Predictions
from inspector.evaluation.reading.opening import open_predictions

__all__ = ["Evaluation", "Predictions", "evaluate", "open_predictions"]
