"""Assign each student a Task 23 case from a secret key, and grade the answers."""
