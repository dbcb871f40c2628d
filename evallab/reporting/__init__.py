"""Evaluation to JSON, CSV, HTML, figures and terminal text."""
