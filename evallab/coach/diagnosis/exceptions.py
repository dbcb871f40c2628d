"""Restate an exception from the learner's code in plain words, with what to change."""

import re
import sys
import traceback
from collections.abc import Iterable, Mapping
from dataclasses import fields, is_dataclass
from difflib import get_close_matches
from functools import reduce
from types import FrameType, ModuleType

import numpy as np

from evallab.coach.values import format_value
from evallab.text import join_with_and

# A pattern in "Type: message", and its reading, which may use the pattern's groups. First wins.
# These describe the learner's line, so they apply only if that line itself raised.
LINE_READINGS = {
    r"'(\w+)' object is not callable": (
        r"Parentheses call what stands before them, and here that is a value of type \1, not a "
        "function. Use the value without (), or call the function that you meant."
    ),
    r"(?:function|method)'? (?:object|and)|and '\w*(?:function|method)'": (
        "A function is used here as if it were its result. Call it, with () and its arguments."
    ),
    r"'NoneType'|non-iterable NoneType": (
        "A value on this line is None. Methods that work in place, such as .sort() and .append(), "
        "return None, and so does a function with no `return`."
    ),
    r"(?:too many|not enough) values to unpack \(expected (\d+), got (\d+)\)": (
        r"There are \1 names on the left of `=` or `in`, but \2 values on the right. Print the "
        "right-hand side, to see what it holds."
    ),
    r"values to unpack": (
        "There are fewer names on the left of `=` or `in` than values on the right."
    ),
    r"non-iterable ([\w.]+) object|'([\w.]+)' object is not (?:iterable|subscriptable)": (
        r"This line takes items from a value of type \1\2, which is a single value."
    ),
    r"boolean index did not match": (
        "The mask in the brackets must be as long as the axis that it selects from. X[mask] "
        "selects rows, and X[:, mask] selects columns."
    ),
    r"index (-?\d+) is out of bounds for axis \d+ with size (\d+)": (
        r"Index \1 does not exist: there are \2 items, and the indices start at 0."
    ),
    r"index out of range": "That index is past the end. n items have the indices 0 to n - 1.",
    r"too many indices": "There are more indices in the brackets than the array has dimensions.",
    r"used as indices must be|only integers, slices|indices must be integers": (
        "An index must be an integer or a mask. These brackets hold something else."
    ),
    r"truth value of an array": (
        "`if`, `and`, `or` and `not` take one value, and here they get a whole array. Pick one "
        "element; or use &, | and ~, with brackets round each comparison, then np.sum or np.any."
    ),
    r"bitwise_xor|for \^": "In Python, ^ is not a power. Write **.",
    r"bitwise_(?:and|or)|'invert'": (
        "&, | and ~ need True and False, and they bind before a comparison. Put brackets round "
        "each comparison."
    ),
    r"converted to Python scalars": (
        "int(), float() and the math module take one number, and here get an array. For an array, "
        "use .astype(int) or NumPy's function."
    ),
    r"could not be broadcast together with shapes (\S+) (\S+)": (
        r"Arrays of shapes \1 and \2 cannot be combined element by element. Their last dimensions "
        "must be equal or 1."
    ),
    r"Field elements must be|as a data type": (
        "NumPy takes the second argument for a dtype. Put all the values in one outer list."
    ),
    r"ZeroDivisionError": "The denominator is 0 for this input.",
    r"unsupported operand type\(s\) for (.+): '([\w.]+)' and '([\w.]+)'": (
        r"\1 does not work between the types \2 and \3."
    ),
}
# These also hold if the error came from inside a function that the line calls.
CALL_READINGS = {
    r"_parse_args\(\) missing": (
        "This distribution needs its parameters too: binom needs all three of k, n and the chance "
        "of heads, and t and chi2 need the degrees of freedom."
    ),
    r"(\w+)(?:\.__init__)?\(\) got an unexpected keyword argument '(\w+)'": (
        r"\1 has no parameter called \2. help(\1) lists the names that it takes."
    ),
    r"unexpected keyword argument '(\w+)'": r"The function called here has no parameter \1.",
    r"__call__\(\) missing \d+ required [\w-]+ arguments?: (.*)": (
        r"The object called here takes more arguments: it also needs \1. help(...) on it shows "
        "their order."
    ),
    r"(\w+)(?:\.__init__)?\(\) missing \d+ required [\w-]+ arguments?: (.*)": (
        r"\1 is called with too few arguments: it also needs \2."
    ),
    r"missing a required[\w -]* argument: (.*)": r"The call also needs the argument \1.",
    r"(\w+)(?:\.__init__)?\(\) takes .* positional arguments? but|too many positional arguments": (
        "The call has too many arguments by position. Pass each option by keyword, as name=value; "
        "** before a dictionary passes its entries that way."
    ),
    r"multiple values for (?:keyword )?argument '(\w+)'": (
        r"\1 is passed twice, by position and by keyword."
    ),
    r"zero-size array|empty sequence|argument is empty": (
        "The selection is empty for this input, so it has no minimum or maximum."
    ),
    r"inhomogeneous shape": "The rows of an array must all have the same length, and these differ.",
    r"The 'stratify' parameter": "stratify takes the array of outcomes to keep in balance.",
    r"The '(\w+)' parameter should not be None": (
        r"The splitter needs \1, and gets none. Pass \1=... to the call that splits, such as "
        "cross_val_score or .split."
    ),
    r"least populated class": "The values to stratify by are not classes: one occurs only once.",
    r"The '(\w+)' parameter of (\w+) must be.* Got ('\1') instead": (
        r"\2 gets the text \3 for \1. A name in quotes is text: without them it is the variable."
    ),
    r"The '(\w+)' parameter of (\w+) must be.* Got (.{1,60}) instead": (
        r"\2 does not accept \3 for \1."
    ),
    r"Invalid parameter '(\w+)' for estimator": (
        r"The model has no hyperparameter called exactly '\1'."
    ),
    r"inconsistent numbers of samples: \[(\d+), (\d+)": (
        r"One argument has \1 rows and another \2, so they are not about the same rows."
    ),
    r"have at least 1 dimension|Expected sequence or array-like|Singleton array": (
        "A single value is passed where an array belongs. Options, such as test_size, go by "
        "keyword, as name=value."
    ),
    r"Expected 2D array": "X must be a table, with one row per patient and one column per feature.",
    r"random_state has no effect": "A seed needs something to shuffle: also pass shuffle=True.",
    r"NotFittedError": "The estimator that is used here has not been fitted.",
    r"mix of \w+ and continuous|continuous is not supported": (
        "Probabilities are passed where labels, 0 or 1, belong."
    ),
    r"(?:real )?number, not '(\w+)'": r"A value of type \1 is passed where numbers belong.",
    r"RecursionError": "The function calls itself without end.",
    r"boolean index did not match|could not be broadcast": (
        "The arrays passed in this call differ in shape, so they are not about the same rows."
    ),
    r"'(\w+)' object is not callable": (
        r"An argument of this call must be a function, but has the type \1."
    ),
}
AXIS_ERRORS = r"AxisError|interpreted as an integer|converted to a scalar index"
UNBRACKETED_COMPARISON = r"[=<>] *[\w.]+ *[&|] *[\w.]+ *[=!<>]"
REDUCTION_WITH_TWO_ARGUMENTS = r"\bnp\.(min|max)\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*,(?! *axis)"


def explain_exception(
    error: BaseException, frame: FrameType, code: str, starter_imports: Mapping[str, str]
) -> str:
    """Return the reading of `error`, or "". `frame` is the learner's, and `code` its line."""
    variables = dict(frame.f_locals)
    if isinstance(error, UnboundLocalError):
        return "The variable is read before any line has assigned it, on the path this input takes."
    if isinstance(error, NameError) and error.name:
        names = [*variables, *frame.f_globals]
        return _explain_name(error.name, names, starter_imports)
    if isinstance(error, ModuleNotFoundError) and error.name:
        libraries = ("numpy", "scipy", "sklearn", "matplotlib", "pandas", "evallab")
        return f"There is no module {error.name}.{_suggest_names(error.name, libraries)}"
    if isinstance(error, KeyError) and error.args:
        return _explain_key(error.args[0], code, variables)
    if re.search(AXIS_ERRORS, _format_error(error)) and (
        match := re.search(REDUCTION_WITH_TWO_ARGUMENTS, code)
    ):
        return match.expand(
            r"np.\1 reduces one array, and takes its second argument for an axis. To compare two "
            r"values or arrays, use np.\1imum."
        )
    if "truth value of an array" in str(error) and re.search(UNBRACKETED_COMPARISON, code):
        return "& and | bind before a comparison does. Put each comparison in its own brackets."
    if isinstance(error, TypeError) and (reading := _explain_record(error, variables)):
        return reading
    if code.startswith("raise "):
        return "Your own `raise` rejects this input, which is valid."
    *_, (innermost_frame, _) = traceback.walk_tb(error.__traceback__)
    line_reading = _find_reading(LINE_READINGS, error) if innermost_frame is frame else ""
    if reading := line_reading or explain_library_error(error):
        return reading
    if isinstance(error, AttributeError) and error.name:
        owner = (
            f"This version of {error.obj.__name__}"
            if isinstance(error.obj, ModuleType)
            else f"The {type(error.obj).__name__} before the dot"
        )
        return f"{owner} has no {error.name}.{_suggest_names(error.name, dir(error.obj))}"
    return ""


def explain_library_error(error: BaseException) -> str:
    """Return a reading that holds wherever `error` was raised, or ""."""
    return _find_reading(CALL_READINGS, error)


def _format_error(error: BaseException) -> str:
    return " ".join(f"{type(error).__name__}: {str(error)[:2000]}".split())


def _find_reading(readings: Mapping[str, str], error: BaseException) -> str:
    text = _format_error(error)
    for pattern, reading in readings.items():
        if match := re.search(pattern, text):
            return match.expand(reading)
    return ""


def _suggest_names(name: str, candidates: Iterable[str]) -> str:
    public_names = [each for each in candidates if not each.startswith("_")]
    matches = get_close_matches(name, public_names, 2, 0.7)
    return f" Did you mean {' or '.join(matches)}?" if matches else ""


def _explain_record(error: TypeError, variables: Mapping[str, object]) -> str:
    """Explain an index on a dataclass, by listing its fields."""
    values = [*variables.values()]
    values += [value[0] for value in values if isinstance(value, list) and value]
    for value in values:
        type_name = type(value).__name__
        if is_dataclass(value) and str(error) == f"{type_name!r} object is not subscriptable":
            names = join_with_and(f".{field.name}" for field in fields(value))
            return f"A {type_name} takes no index in brackets. Use its attributes, {names}."
    return ""


def _explain_name(name: str, known_names: Iterable[str], starter_imports: Mapping[str, str]) -> str:
    if name in starter_imports:
        return (
            f"{name} is not imported; an editor may have removed the line as unused. Put this back "
            f"at the top of the file: {starter_imports[name]}"
        )
    if name in vars(np):
        return f"{name} is not defined. For NumPy's, write np.{name}."
    for module in ("sklearn.metrics", "sklearn.model_selection", "scipy.stats"):
        if name in getattr(sys.modules.get(module), "__all__", ()):
            return f"{name} is not imported. Add this at the top: from {module} import {name}"
    return (
        f"{name} is not defined here. Assign or import it before this line: one function cannot "
        f"see another's variables.{_suggest_names(name, known_names)}"
    )


def _explain_key(key: object, code: str, variables: Mapping[str, object]) -> str:
    message = f"There is no key {format_value(key)}."
    # Not the target of an assignment, which needs no key.
    for name in re.findall(r"([\w.]+)\[(?![^]]*\] *=[^=])", code):
        variable, *attributes = name.split(".")
        value = reduce(
            lambda each, field: getattr(each, field, None), attributes, variables.get(variable)
        )
        if isinstance(value, Mapping) and key not in value:
            return f"{message} The keys of {name} are {format_value(list(value))}."
    return message
