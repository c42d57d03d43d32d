"""A model's predictions against the labels: is a miss the model's, the recipe's or the label's?"""

from inspector.analysis.predictions.evaluation import Evaluation, evaluate
from inspector.analysis.predictions.opening import open_predictions
from inspector.analysis.predictions.predictions import Predictions

__all__ = ["Evaluation", "Predictions", "evaluate", "open_predictions"]
