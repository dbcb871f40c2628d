"""The exception type for invalid input, and the warning category for doubtful results."""


class LabError(ValueError):
    """Invalid input. The message names the cause and the fix; the CLI prints no traceback."""


class EvaluationWarning(UserWarning):
    """A reason to distrust an evaluation. The Python API issues one per diagnostic."""
