"""Dataset to PredictionSet: splitting, fitting, calibration and thresholds."""
