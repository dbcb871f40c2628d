"""Speed, memory and coverage. Run `python -m benchmarks` from the repository root."""
