"""A model's predictions against the labels: is a miss the model's, the recipe's or the label's?"""

from inspector.evaluation.evaluation import Evaluation, evaluate
from inspector.evaluation.predictions import Predictions
from inspector.evaluation.reading.opening import open_predictions

__all__ = ["Evaluation", "Predictions", "evaluate", "open_predictions"]
