"""Insert a learner's work into a starter."""

import ast
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from evallab.coach.source import find_marked_gaps, parse_module
from evallab.coach.updating.extraction import (
    END_OF_FILE,
    Block,
    Gap,
    Work,
    get_own_comments,
    get_statement_key,
)
from evallab.coach.updating.syntax import (
    IMPORTS,
    find_bindings,
    get_line_range,
    iter_global_names,
    split_import,
)


@dataclass(frozen=True)
class Merge:
    source: str
    carried: list[str]
    overwritten: list[str]  # definitions that two works have, with different code
    unresolved: list[str]  # qualified names that the carried code uses and evallab no longer has


def merge_work(starter: str, works: Sequence[Work]) -> Merge:
    """Return `starter` with `works` inserted. Where two define a name, the later one wins."""
    gaps, blocks, overwritten = _combine_works(works)
    tree, lines = parse_module(starter), starter.split("\n")
    rendered = {
        function: _render_gap(function, lines, gaps[function.name])
        for function, _ in find_marked_gaps(starter)
        if function.name in gaps
    }
    gap_code = ["\n".join(gap_lines) for gap_lines in rendered.values()]
    blocks = _select_blocks(blocks, gap_code, tree)
    edits = _build_insertions(blocks, tree, lines)
    for function, gap_lines in rendered.items():
        span = get_line_range(function)
        edits.append((span.start, span.stop, gap_lines))
    for start, stop, new_lines in sorted(edits, key=lambda edit: edit[:2], reverse=True):
        lines[start:stop] = new_lines

    own_tree = parse_module("\n".join([*gap_code, *(block.text for block in blocks)]))
    used = {name.id for name in iter_global_names(own_tree)} - find_bindings(own_tree)
    used |= {ast.unparse(node) for node in ast.walk(own_tree) if isinstance(node, ast.Attribute)}
    unresolved = {name for w in works for local, name in w.unresolved.items() if local in used}
    return Merge(
        "\n".join(lines), _describe_work(works[-1], blocks), overwritten, sorted(unresolved)
    )


def _combine_works(works: Sequence[Work]) -> tuple[dict[str, Gap], list[Block], list[str]]:
    gaps: dict[str, Gap] = {}
    blocks: list[Block] = []
    overwritten = []
    for work in works:
        for name, gap in work.gaps.items():
            other = gaps.get(name, gap)
            if other.code and gap.code in ("", other.code):
                gap, other = other, gap
            if other.code in ("", gap.code):
                notes = [c for c in get_own_comments(other) if c not in get_own_comments(gap)]
                gap = replace(gap, body=[*((gap.indent + c, False) for c in notes), *gap.body])
            else:
                overwritten.append(f"{name}()")
            gaps[name] = gap
        texts = {block.text for block in work.blocks}
        names = {name for b in work.blocks if not b.is_provided for name in b.names}
        if {block.text for block in blocks} >= {b.text for b in work.blocks if not b.is_provided}:
            blocks += [block for block in work.blocks if block.is_provided]
            continue
        blocks = [block for block in blocks if block.text not in texts]
        replaced = [block for block in blocks if block.names & names and not block.is_import]
        overwritten += [name for b in replaced if not b.is_provided for name in sorted(b.names)]
        blocks = [*work.blocks, *(block for block in blocks if block not in replaced)]
    return gaps, blocks, overwritten


def _select_blocks(blocks: list[Block], gap_code: list[str], starter: ast.Module) -> list[Block]:
    """Return the own blocks, and the provided ones that they use and the starter no longer has."""
    imports = {text for n in starter.body if isinstance(n, IMPORTS) for _, text in split_import(n)}
    selected = [block for block in blocks if not block.is_provided and block.text not in imports]
    defined, pending = find_bindings(starter), [*gap_code, *(block.text for block in selected)]
    while pending:
        used = {name.id for name in iter_global_names(parse_module(pending.pop()))}
        for block in blocks:
            if block.is_provided and block.names & (used - defined):
                defined |= block.names
                selected.append(block)
                pending.append(block.text)
    ordered = []
    for block in blocks:
        if block in selected and not (block.is_import and block.text in imports):
            ordered.append(block)
            imports.add(block.text)
    return ordered


def _build_insertions(
    blocks: list[Block], starter: ast.Module, lines: list[str]
) -> list[tuple[int, int, list[str]]]:
    """Return each insertion as a start index, an equal stop index and the lines to insert."""
    imports = [get_line_range(node) for node in starter.body if isinstance(node, IMPORTS)]
    starts = {END_OF_FILE: len(lines) - 1}
    for node in starter.body:
        start = get_line_range(node).start
        while start and lines[start - 1].startswith("#"):
            start -= 1
        starts[get_statement_key(node)] = start
    groups: dict[int, list[Block]] = {}
    follows_code = False  # an import may depend on earlier code, such as an edit of sys.path
    for block in blocks:
        start = starts.get(block.anchor, 0)
        if block.text.startswith("from __future__ "):
            start = imports[0].start
        elif block.is_import and not follows_code:
            start = imports[-1].stop
        follows_code |= not block.is_import and not block.text.startswith("#")
        groups.setdefault(start, []).append(block)
    edits = []
    for start, group in groups.items():
        text = ""
        for block, following in zip(group, [*group[1:], None], strict=True):
            is_adjacent = block.is_import and (following is None or following.is_import)
            text += block.text + ("\n" if is_adjacent or block.text.startswith("#") else "\n\n\n")
        if start == starts[END_OF_FILE]:
            text = f"\n\n{text.rstrip()}\n"
        edits.append((start, start, text.split("\n")[:-1]))
    return edits


def _render_gap(function: ast.FunctionDef, lines: list[str], gap: Gap) -> list[str]:
    """Return the starter's decorator, signature, docstring and steps, with the learner's body."""
    span, first = get_line_range(function), get_line_range(function.body[0])
    docstring = (
        first if ast.get_docstring(function) is not None else range(first.start, first.start)
    )
    signature = lines[function.lineno - 1 : first.start]
    steps = [line.strip() for line in [*signature, *lines[docstring.stop : span.stop]]]
    return [
        *lines[span.start : function.lineno - 1],
        *gap.decorators,
        *(gap.signature or [line for line in signature if not line.strip().startswith("#")]),
        *(re.sub(r"^    ", gap.indent, lines[index]) for index in docstring),
        *_replace_steps(gap, [line for line in steps if line.startswith("#")]),
    ]


def _replace_steps(gap: Gap, comments: list[str]) -> list[str]:
    """Replace the provided comments: step by step if their number is the same, else at the top."""
    old_comments = [line.strip() for line, is_provided in gap.body if is_provided]
    if old_comments == comments or (gap.code and set(old_comments) <= set(comments)):
        return [line for line, _ in gap.body]
    steps = re.split(r"\n(?=# Step )", "\n".join(comments)) if comments else []
    provided = [index for index, (_, is_provided) in enumerate(gap.body) if is_provided]
    starts = [i for i in provided if i == provided[0] or "# Step " in gap.body[i][0]]
    steps_by_index = dict(zip(starts, steps, strict=True)) if len(starts) == len(steps) else {}
    lines = [] if steps_by_index else [gap.indent + comment for comment in comments]
    for index, (line, is_provided) in enumerate(gap.body):
        if index in steps_by_index:
            indent = line[: line.index("#")]
            lines += [indent + comment for comment in steps_by_index[index].split("\n")]
        elif not is_provided:
            lines.append(line)
    return lines


def _describe_work(work: Work, selected: list[Block]) -> list[str]:
    texts = {block.text for block in selected}
    blocks = [block for block in work.blocks if block.text in texts and not block.is_provided]
    items = [f"{name}()" if gap.code else f"notes in {name}()" for name, gap in work.gaps.items()]
    for block in blocks:
        if block.is_import:
            items.append(f"`{block.text}`")
        elif block.text.startswith("#"):
            items.append("comments")
        else:
            items += sorted(block.names) or ["top-level statements"]
    labels = {new: f"{new} (renamed: the starter uses {old})" for old, new in work.renamed.items()}
    return [labels.get(item, item) for item in dict.fromkeys([*items, *labels])]
