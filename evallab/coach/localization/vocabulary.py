"""Names that learners confuse. The worker reads this file, so it holds no task's answer."""

import ast

# For each operator, the ones that are most often meant.
SIMILAR_OPERATORS: dict[type, tuple[type, ...]] = {
    ast.Add: (ast.Sub,),
    ast.Sub: (ast.Add,),
    ast.Mult: (ast.Div, ast.Add),
    ast.Div: (ast.Mult, ast.FloorDiv),
    ast.Pow: (ast.Mult,),
    ast.BitAnd: (ast.BitOr,),
    ast.BitOr: (ast.BitAnd,),
    ast.And: (ast.Or,),
    ast.Or: (ast.And,),
    ast.Eq: (ast.NotEq,),
    ast.NotEq: (ast.Eq,),
    ast.GtE: (ast.Gt, ast.LtE),
    ast.Gt: (ast.GtE, ast.Lt),
    ast.LtE: (ast.Lt, ast.GtE),
    ast.Lt: (ast.LtE, ast.Gt),
    ast.In: (ast.NotIn,),
    ast.NotIn: (ast.In,),
}
# (the operators that may be written, the operators that may be meant)
OPERATOR_FAMILIES: tuple[tuple[tuple[type, ...], tuple[type, ...]], ...] = (
    (
        (ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod, ast.Pow, ast.BitXor),
        (ast.Add, ast.Sub, ast.Mult, ast.Div, ast.Pow, ast.FloorDiv),
    ),
    ((ast.Add, ast.Mult, ast.BitXor), (ast.BitAnd, ast.BitOr)),
    ((ast.BitAnd, ast.BitOr), (ast.Add, ast.Mult)),
    (
        (ast.Eq, ast.NotEq, ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.Is, ast.IsNot, ast.In),
        (ast.Eq, ast.NotEq, ast.Lt, ast.LtE, ast.Gt, ast.GtE),
    ),
    ((ast.Not, ast.USub), (ast.Invert,)),
    ((ast.Invert,), (ast.Not, ast.USub)),
)
# Functions, methods and attributes.
NAME_FAMILIES = tuple(
    family.split()
    for family in (
        "mean sum median max min len",
        "max min argmax argmin nanargmax nanargmin nanmax",
        "max min maximum minimum",
        "sum count_nonzero size cumsum prod",
        "mean nanmean average",
        "var std mean sem",
        "sort sorted argsort unique set list flip",
        "round floor ceil int",
        "abs sqrt square log exp",
        "log log2 log10 log1p",
        "diff cumsum gradient",
        "any all sum",
        "logical_and logical_or logical_xor",
        "zeros ones empty",
        "arange linspace",
        "percentile quantile",
        "append extend",
        "items keys values",
        "split array_split",
        "choice permutation",
        "cdf sf pmf pdf ppf",
        "predict predict_proba decision_function",
        "fit transform fit_transform",
        "ttest_rel ttest_ind",
        "KFold StratifiedKFold GroupKFold TimeSeriesSplit",
        "cross_val_score cross_val_predict cross_validate",
        "roc_curve precision_recall_curve",
        "accuracy_score precision_score recall_score f1_score",
        "roc_auc_score average_precision_score accuracy_score",
        "GridSearchCV RandomizedSearchCV",
        "set_xlabel set_ylabel set_title",
        "x fun",
        "statistic pvalue",
        "low high",
        "ValueError KeyError TypeError Exception",
    )
)
# Values to try for a keyword argument.
KEYWORD_VALUES: dict[str, tuple[object, ...]] = {
    "axis": (1, 0),
    "keepdims": (True,),
    "ddof": (1,),
    "dtype": ("float",),
    "reverse": (True,),
    "side": ("right", "left"),
    "labels": ([0, 1],),
    "average": ("macro", "binary"),
    "alternative": ("two-sided",),
    "method": ("predict_proba",),
    "scoring": ("roc_auc",),
    "range": ((0, 1),),
}
# For a keyword argument that is often left out, the kind of variable that it takes.
KEYWORD_KINDS = {
    "scoring": "str",
    "label": "str",
    "random_state": "number",
    "stratify": "array",
    "groups": "array",
    "weights": "array",
}
# Keyword arguments that cannot correct a result. Some would start processes or print.
IGNORED_KEYWORDS = frozenset(
    {"out", "initial", "n_jobs", "pre_dispatch", "verbose", "copy", "error_score", "params"}
)
REDUCTIONS = frozenset({"mean", "sum", "max", "min", "std", "var", "argmax", "argmin"})
