"""DataFrame to Dataset or PredictionSet: target, features, identifiers and score columns."""
