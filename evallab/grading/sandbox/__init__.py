"""Run checks on untrusted code, in a server process isolated by bubblewrap."""
