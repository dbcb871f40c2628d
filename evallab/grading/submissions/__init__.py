"""Read a download of submissions, and write the zip that a learner submits."""
