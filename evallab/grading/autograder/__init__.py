"""Build the autograder zip for Gradescope, and grade one submission there."""
