"""PredictionSet to Evaluation: metrics, comparisons and the recommendation."""
