"""Locate a fault by searching for one small edit of the learner's own gap that passes its check.

The worker generates and runs the edits (`variants`), and the judge decides which passes (`search`).
"""
