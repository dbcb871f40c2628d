"""The learner's side: tasks, starters, checks, hints and watch."""
