"""Task 23: simulate a hospital for each student, and score the answer that they hand in."""
