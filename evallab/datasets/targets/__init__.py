"""The target column: its type, its labels, and the rows that have an outcome."""
