"""The instructor's side: submissions, the sandbox and marks."""
