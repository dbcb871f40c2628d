"""Explain a wrong answer that matches no named mistake. This runs only after a check has failed.

Each diagnosis states a relation that held on every input tried, so it is true whatever the cause.
"""
