"""Identifiers, and the one that groups the rows by subject."""
