"""Match probability columns to classes by name, as in .pred_yes or rf_VF. No outcome is read."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass

from evallab.datasets.dataset import LabelEncoding
from evallab.datasets.targets.labels import build_synonyms
from evallab.tables.cells import normalize_key

# Where a class label can start or end within a name: at a separator, a digit or a capital.
_BOUNDARY = re.compile(r"(?<=[\W_])|(?=[\W_])|(?<=[^\W\d])(?=\d)|(?<=[a-z])(?=[A-Z])")
_GENERIC_WORD = r"(?:p|x|pr|pred|predict|prediction|predicted|proba?|probability|score|class)"
_GENERIC_AFFIX = re.compile(
    rf"(?i)^[\W_]*(?:{_GENERIC_WORD}(?:[\W_]+|$))*|(?:[\W_]+{_GENERIC_WORD})*[\W_]*$"
)
DEFAULT_MODEL_NAME = "model"

# The prefixes that tidymodels and PyCaret put before a class label.
_TOOL_PREFIX = re.compile(r"\.pred_|prediction_score_")
# caret and H2O use the bare label, or add X or p to one that starts with a digit.
_NUMERIC_PREFIX = re.compile(r"[xp](?=-?\d)")


@dataclass(frozen=True)
class ClassGroup:
    """The columns named PREFIX + label + SUFFIX."""

    prefix: str
    suffix: str
    columns: dict[str, str]  # by the label's key

    @property
    def affix(self) -> str:
        return self.prefix + self.suffix

    @property
    def full_name(self) -> str:
        return f"{self.prefix}*{self.suffix}"

    @property
    def model_name(self) -> str:
        """Return "rf" for the prefix "rf_prob_"."""
        return _GENERIC_AFFIX.sub("", self.affix) or DEFAULT_MODEL_NAME

    def extract_label(self, name: str) -> str:
        """Return the label for which `name` would be this group's column, or an empty string."""
        is_match = name.startswith(self.prefix) and name.endswith(self.suffix)
        return name[len(self.prefix) : len(name) - len(self.suffix)] if is_match else ""


def has_tool_prefix(name: str) -> bool:
    return bool(_TOOL_PREFIX.match(name))


def find_named_label(name: str, encoding: LabelEncoding) -> str | None:
    """Return the label for which `name` is a tool's probability column, such as .pred_yes or p1."""
    labels = {_normalize_name(label): label for label in encoding}
    key = name.casefold()
    stems = [key, *(key[m.end() :] for p in (_TOOL_PREFIX, _NUMERIC_PREFIX) if (m := p.match(key)))]
    return next((labels[stem] for stem in map(_normalize_name, stems) if stem in labels), None)


def select_positive_column(names: Collection[str], encoding: LabelEncoding) -> str | None:
    """Return the positive class's column of two complements, or None if the names do not say."""
    synonyms = build_synonyms(encoding)
    # With yes/no labels, "pos" is yes, even if the user made no the positive class.
    generic = dict.fromkeys(("positive", "pos"), synonyms.get("yes", 1.0))
    generic |= dict.fromkeys(("negative", "neg"), synonyms.get("no", 0.0))
    first, second = names
    for words in (encoding, synonyms, generic):
        classes = _find_class(first, words), _find_class(second, words)
        if classes in ((1, 0), (1, None), (None, 0)):
            return first
        if classes in ((0, 1), (None, 1), (0, None)):
            return second
    return None


def group_class_columns(names: Iterable[str], keys: Collection[str]) -> list[ClassGroup]:
    """Return the groups of two or more of `names`, largest first. No column is in two groups."""
    labels = {_normalize_name(key): key for key in keys}
    candidates: dict[tuple[str, str], dict[str, str]] = {}
    for name in names:
        for prefix, stem, suffix in _list_splits(name):
            key = stem.casefold() if stem.casefold() in keys else labels.get(_normalize_name(stem))
            if key:
                candidates.setdefault((prefix, suffix), {}).setdefault(key, name)
    groups, used_names = [], set[str]()
    # "p_very_low" also reads as "low" with the prefix "p_very_", but that group is smaller.
    for affixes, columns in sorted(candidates.items(), key=lambda item: -len(item[1])):
        unused = {key: name for key, name in columns.items() if name not in used_names}
        if len(unused) >= 2:
            groups.append(ClassGroup(*affixes, unused))
            used_names.update(unused.values())
    return groups


def _find_class(name: str, words: Mapping[str, float]) -> float | None:
    """Return the class of the longest word that starts or ends `name`: "not ill" before "ill"."""
    key = _normalize_name(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name))
    for word in sorted(words, key=len, reverse=True):
        escaped = re.escape(_normalize_name(word))
        boundary = "[a-z_]" if word.lstrip("-").isdecimal() else "_"
        if escaped and re.search(rf"(^|{boundary}){escaped}$|^{escaped}_", key):
            return words[word]
    return None


def _list_splits(name: str) -> Iterator[tuple[str, str, str]]:
    """Yield each prefix, possible label and suffix. A label starts or ends the name."""
    yield "", name, ""
    # The longest affix comes first, so that it includes the separator.
    indices = [match.start() for match in _BOUNDARY.finditer(name) if 0 < match.start() < len(name)]
    for index in reversed(indices):
        yield name[:index], name[index:], ""
    for index in indices:
        yield "", name[:index], name[index:]


def _normalize_name(name: str) -> str:
    return re.sub(r"[\s._()\[\]=:]+|(?<=[a-z]{2})-", "_", normalize_key(name)).strip("_")
