"""Models' outputs, from a table or from arrays, to a PredictionSet."""
