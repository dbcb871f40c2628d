"""The feature columns: their types and encoding, and the screen for leaks."""
