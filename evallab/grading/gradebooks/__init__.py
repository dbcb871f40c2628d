"""Render and save the results of grading: one module for each output format."""
