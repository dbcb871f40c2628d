"""The worker's side of a check: load the learner's script, and run the judge's calls on it."""

import json
import marshal
import pickle
import sys
import traceback
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from importlib import import_module
from pathlib import Path, PurePosixPath
from types import CodeType, ModuleType
from typing import Any, Self

from evallab.coach.channel import MAX_REPLY_BYTES, Assignment, Call
from evallab.coach.checks import CheckFailure, Gap
from evallab.coach.failures import Failure, RemovedGapError, describe_exception, locate_failure
from evallab.coach.plain_data import encode_value
from evallab.coach.scripts import use_script_modules
from evallab.coach.source import find_marked_gaps
from evallab.coach.verdict import FailureKind

ANSWER_MODULE = "_answer"


def encode_failure(failure: Failure, error: BaseException | None = None) -> bytes:
    error_types = [(cls.__module__, cls.__name__) for cls in type(error).__mro__]
    return json.dumps(["failure", failure, error_types]).encode()


class Session(ExitStack):
    """Within the block, the scripts' names resolve to code that `fetch_code(request)` returns."""

    def __init__(
        self, assignment: Assignment, source: bytes, fetch_code: Callable[[bytes], bytes]
    ) -> None:
        super().__init__()
        self.assignment, self.source, self.fetch_code = assignment, source, fetch_code
        self.answer = ModuleType(ANSWER_MODULE)
        self.learner_modules = {assignment.path: self.answer}

    def __enter__(self) -> Self:
        self.enter_context(use_script_modules(self.assignment.reference_names, self._get_code))
        self.callback(sys.path.__setitem__, slice(None), sys.path[:])
        sys.path[:0] = map(str, self.assignment.import_directories)
        # Nothing is borrowed during a check, so `@task` must leave each function as it is.
        package = vars(sys.modules["evallab"])
        package["task"] = lambda number: lambda function: function
        self.callback(package.pop, "task", None)
        return self

    def _get_code(self, name: str) -> CodeType:
        code: CodeType = marshal.loads(self.fetch_code(json.dumps(["import", name]).encode()))
        vars(sys.modules[name])["__getattr__"] = partial(self._get_learner_helper, name)
        return code

    def _get_learner_helper(self, module_name: str, name: str) -> Any:
        """Return a name that the reference lacks from the learner's version of that script."""
        paths = [each / f"{module_name}.py" for each in self.assignment.import_directories]
        if name.startswith("__") or not (path := next(filter(Path.is_file, paths), None)):
            raise AttributeError(f"module {module_name!r} has no attribute {name!r}")
        if path not in self.learner_modules:
            module = self.learner_modules[path] = ModuleType(module_name)
            source = path.read_bytes()
            self._run_module(module, path, source)
            reference = vars(sys.modules[module_name])
            gaps = {function.name for function, _ in find_marked_gaps(source)}
            vars(module).update({gap: reference[gap] for gap in gaps & reference.keys()})
        return getattr(self.learner_modules[path], name)

    def _run_module(self, module: ModuleType, path: Path, source: bytes) -> None:
        vars(module).update(
            __file__=str(path), __lazy_modules__=self.assignment.imports.lazy_modules
        )
        exec(compile(source, path, "exec", dont_inherit=True), vars(module))

    def load_script(self) -> bytes:
        """Run the learner's script as a module, and return the reply to the `Assignment`."""
        assignment = self.assignment
        sys.modules[ANSWER_MODULE] = self.answer
        try:
            self._run_module(self.answer, assignment.path, self.source)
            # Every other gap is the reference, so that one mistake costs one task.
            for name in assignment.replaced_gaps:
                reference = import_module(PurePosixPath(assignment.script).stem)
                setattr(self.answer, name, getattr(reference, name))
        except BaseException as error:
            return self._encode_exception(error, None)
        return _encode_result(None, [])

    def run_call(self, request: bytes) -> bytes:
        """Run a pickled `Call`, and return the reply."""
        try:
            call: Call = pickle.loads(request)
        except Exception as error:
            message = f"The check's arguments could not be loaded: {error!r}"
            return encode_failure(Failure(FailureKind.BROKEN_CHECK, message))
        function: Any = getattr(self.answer, call.gap_name, None)
        if not callable(function):
            message = (
                f"{self.assignment.script} has no function called {call.gap_name}. If you renamed "
                "it, give it its name back. For a fresh gap: python3 lab.py reset "
                f"{self.assignment.task_number}"
            )
            return encode_failure(Failure(FailureKind.MISSING_FUNCTION, message))
        gap = Gap(call.gap_name, function, call.expects_result)
        try:
            result = gap.probe(call.probe, **call.case) if call.probe else gap(**call.case)
            return _encode_result(result, gap.notes)
        except BaseException as error:
            return self._encode_exception(error, gap)

    def _encode_exception(self, error: BaseException, gap: Gap | None) -> bytes:
        path = self.assignment.path
        if not isinstance(error, RemovedGapError):
            imports = self.assignment.starter_imports
            return encode_failure(describe_exception(error, gap, path, self.source, imports), error)
        if (name := error.args[0]) in self.assignment.replaced_gaps:
            failure = Failure(
                FailureKind.NOT_IMPLEMENTED, f"Your code calls {name}: fill it first."
            )
        else:
            message = f"Your code calls the reference {name}, which is the function to write."
            failure = Failure(FailureKind.USES_REFERENCE, message)
        frames = [*traceback.walk_tb(error.__traceback__)][::-1]
        return encode_failure(locate_failure(failure, path, frames))


def _encode_result(result: object, notes: list[str]) -> bytes:
    reply = json.dumps(["result", encode_value(result), notes]).encode()
    if len(reply) > MAX_REPLY_BYTES:
        message = f"The result takes over {MAX_REPLY_BYTES // 2**20} MB. Check its shape."
        raise CheckFailure("wrong shape", message)
    return reply
