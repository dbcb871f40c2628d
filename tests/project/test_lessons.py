"""Run the examples in the docs, and compare the quoted output with the actual output.

In a ```console block, a line `$ python3 ...` is run in a finished lab. The lines below it must be
in its output, one after another, except that `...` skips some. In a lesson, a ```python block is
run there too, and an ```output block quotes the example before it. Every decimal number and
percentage in a lesson's prose must be in one of that page's examples, or in their output.

`-m slow -k 03-` runs one page's examples alone. With EVALLAB_UPDATE_FIXTURES=1, outdated
quotations are rewritten and empty ```output blocks are filled. The prose is not: review the diff.
"""

import os
import re
import shlex
from dataclasses import dataclass
from decimal import Decimal
from difflib import SequenceMatcher
from pathlib import Path
from urllib.parse import unquote

import pytest
from example_runner import run_jobs

from evallab.evaluation.metrics import METRICS

ROOT = Path(__file__).resolve().parents[2]
LESSONS_DIRECTORY = ROOT / "docs" / "lessons"
LESSON_PAGES = sorted(LESSONS_DIRECTORY.glob("*.md"))
EXECUTED_PAGES = [*LESSON_PAGES, ROOT / "README.md", ROOT / "docs" / "own-data.md"]
LINK_CHECKED_PAGES = [
    ROOT / "README.md",
    ROOT / "CONTRIBUTING.md",
    *sorted((ROOT / "docs").rglob("*.md")),
]
FENCE_PATTERN = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
NUMBER_PATTERN = re.compile(r"(?:(?<![\w.%)])-)?(?<![\w.])\d+(?:,\d{3})*(?:\.\d+)?%?")
COMMAND_PATTERN = re.compile(r"^ *\$ ((?:.*\\\n)*.*)\n((?:(?! *\$ ).*\n)*)", re.MULTILINE)
ELLIPSIS_PATTERN = re.compile(r"^( *\.\.\. *\n)", re.MULTILINE)


@dataclass(frozen=True)
class Example:
    job: tuple[str, ...]  # the commands to run, in order
    quotation: slice  # the part of the page that quotes the last command's output


def read_page(page):
    return page.read_text(encoding="utf-8")


def parametrize_pages(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda p: p.relative_to(ROOT).as_posix())


def parse_examples(text, include_python=True):
    """Return an Example for each command, Python block and output block."""
    examples = []
    for fence in FENCE_PATTERN.finditer(text):
        language, block = fence.groups()
        if language == "console":
            assert block.lstrip().startswith("$ "), f"A console block must start with `$ `: {block}"
            for match in COMMAND_PATTERN.finditer(text, *fence.span(2)):
                command = match[1].replace("\\\n", " ")
                # A command that reads output/ needs what the one before it wrote there.
                prerequisites = examples[-1].job if examples and "output/" in command else ()
                examples.append(Example((*prerequisites, command), slice(*match.span(2))))
        elif language == "python" and include_python:
            examples.append(Example((f"python3 -c {shlex.quote(block)}",), slice(0, 0)))
        elif language == "output":
            examples.append(Example(examples[-1].job, slice(*fence.span(2))))
    return examples


def list_page_examples(page):
    # test_docs.py runs the Python blocks of the other pages.
    return parse_examples(read_page(page), include_python=page in LESSON_PAGES)


def update_quotation(quoted, output):
    """Replace each run of quoted lines by the output lines from its first match to its last."""
    lines, start, parts = output.splitlines(keepends=True), 0, []

    def find_closest_index(line, first_index):
        def measure_similarity(index):
            return SequenceMatcher(
                None, " ".join(line.split()), " ".join(lines[index].split())
            ).ratio()

        return max(range(first_index, len(lines)), key=measure_similarity, default=first_index)

    for part in ELLIPSIS_PATTERN.split(quoted):
        if part.strip() and not ELLIPSIS_PATTERN.fullmatch(part):
            quoted_lines = part.strip().splitlines()
            first = find_closest_index(quoted_lines[0], start)
            start = find_closest_index(quoted_lines[-1], first + (len(quoted_lines) > 1)) + 1
            part = "".join(lines[first:start])
        parts.append(part)
    return "".join(parts)


def update_page(text, examples, results):
    for example in reversed(examples):
        (status, output), span = results[example.job], example.quotation
        if status != 0:
            continue
        if not text[span] and text[: span.start].endswith("```output\n"):
            text = text[: span.start] + output + text[span.stop :]
        elif find_misquotation(text[span], output):
            text = text[: span.start] + update_quotation(text[span], output) + text[span.stop :]
    return text


def find_misquotation(quoted, output):
    """Return the first run of quoted lines that is not in the output, ignoring line wrapping."""
    remainder = f" {' '.join(output.split())} "
    for lines in re.split(r"^ *\.\.\. *$", quoted, flags=re.MULTILINE):
        if words := " ".join(lines.split()):
            _, separator, remainder = remainder.partition(f" {words} ")
            if not separator:
                return lines
            remainder = f" {remainder}"
    return None


def strip_code(text):
    return re.sub(r"`[^`]*`", "", FENCE_PATTERN.sub("", text))


def parse_number(number):
    return Decimal(number.replace(",", "").rstrip("%")) / (100 if number.endswith("%") else 1)


def find_unsupported_numbers(text, evidence):
    """Return the decimals and percentages of the prose that equal no number in the evidence."""
    known = set(map(parse_number, NUMBER_PATTERN.findall(evidence)))
    numbers = NUMBER_PATTERN.findall(
        re.sub(r"\]\([^)]*\)", "]", strip_code(text)).replace("\N{MINUS SIGN}", "-")
    )
    return [
        number
        for number in numbers
        if set(number) & set(".%") and parse_number(number) not in known
    ]


def list_anchors(page):
    headings = re.findall(r"^#+ (.*)", FENCE_PATTERN.sub("", read_page(page)), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def find_broken_links(page):
    broken = []
    for groups in re.findall(r'\]\(([^)\s]+)|(?:src|href)="([^"]+)"', strip_code(read_page(page))):
        link = "".join(groups)
        path, _, anchor = unquote(link).partition("#")
        target = page.parent / path if path else page
        if not re.match(r"\w+:", link) and (
            not target.exists()
            or (anchor and target.suffix == ".md" and anchor not in list_anchors(target))
        ):
            broken.append(link)
    return broken


@pytest.fixture(scope="module")
def results(request, tmp_path_factory):
    """Run the commands of the pages that were selected, so that `-k 03-` is quick."""
    tests = [item for item in request.session.items if item.path == request.path]
    pages = [test.callspec.params["page"] for test in tests if "results" in test.fixturenames]
    # The capstone is the longest by far, so it starts first.
    pages.sort(key=lambda page: not page.name.startswith("17-"))
    jobs = dict.fromkeys(example.job for page in pages for example in list_page_examples(page))
    return run_jobs(jobs, tmp_path_factory.mktemp("lessons"), worker_count=min(2, len(pages)))


@pytest.mark.slow
@parametrize_pages([page for page in EXECUTED_PAGES if page.exists()])
def test_page_quotes_actual_output(page, results):
    if os.environ.get("EVALLAB_UPDATE_FIXTURES"):
        updated = update_page(read_page(page), list_page_examples(page), results)
        page.write_text(updated, encoding="utf-8", newline="\n")
    evidence = ""
    for example in list_page_examples(page):
        (status, output), command = results[example.job], example.job[-1]
        assert status == 0, f"$ {command}\n{output}"
        assert not re.search(r"(Future|Deprecation|Convergence)Warning", output), output
        misquotation = find_misquotation(read_page(page)[example.quotation], output)
        assert not misquotation, (
            f"The page quotes\n{misquotation}\nbut the output is\n$ {command}\n{output}"
        )
        evidence += f"$ {command}\n{output}\n"
    if page in LESSON_PAGES:
        numbers = find_unsupported_numbers(read_page(page), evidence)
        assert not numbers, f"The prose has {numbers}, which are not in\n{evidence}"


@parametrize_pages([page for page in LINK_CHECKED_PAGES if page.exists()])
def test_links_resolve(page):
    assert not find_broken_links(page)


def test_every_task_has_an_indexed_lesson():
    for check in (ROOT / "tests" / "tasks").glob("test_[0-9][0-9]_*.py"):
        (lesson,) = LESSONS_DIRECTORY.glob(f"{check.name.split('_')[1]}-*.md")
        assert f"]({lesson.name})" in read_page(LESSONS_DIRECTORY / "README.md")
        assert parse_examples(read_page(lesson)), f"{lesson.name} has no command"


@parametrize_pages(LESSON_PAGES)
def test_examples_are_readable_and_outside_folded_answers(page):
    text = read_page(page)
    assert "python3 -c" not in text
    assert "```output\n```" not in text
    for answer in re.findall(r"<details>.*?</details>", text, re.DOTALL):
        assert "```python" not in answer and "```console" not in answer


def test_every_reported_metric_is_in_the_glossary():
    glossary = read_page(LESSONS_DIRECTORY / "glossary.md").lower()
    assert not [
        m.label for each in METRICS.values() for m in each if m.label.lower() not in glossary
    ]


def test_every_figure_is_referenced_by_a_lesson():
    pages = "".join(map(read_page, LESSON_PAGES))
    figures = (LESSONS_DIRECTORY / "figures").glob("*.png")
    assert not [figure.name for figure in figures if f"(figures/{figure.name})" not in pages]


@pytest.mark.slow
def test_run_jobs_reports_failed_commands(tmp_path):
    crash, invalid_task = ('python3 -c "print(7); 1 / 0"',), ("python3 lab.py run 99",)
    outcomes = run_jobs([crash, invalid_task], tmp_path)
    assert outcomes[crash][0] and "ZeroDivisionError" in outcomes[crash][1]
    assert outcomes[invalid_task][0] and "no Task 99" in outcomes[invalid_task][1]


def test_misquotation_is_detected():
    output = "recall   0.846\nand a folded\nline\nlast 12\n"
    assert not find_misquotation("recall 0.846\nand a folded line\n", output)
    assert not find_misquotation("...\nrecall 0.846\n...\nlast 12\n", output)
    for misquotation in ("recall 0.84", "recall 0.846\nlast 12", "last 12\n...\nrecall 0.846", "2"):
        assert find_misquotation(misquotation, output)


def test_update_rewrites_only_outdated_quotations():
    page = (
        "```console\n$ python3 a.py \\\n  -v\n...\nrecall 0.80\nf1 0.70\n...\n$ python3 b.py\n```\n"
        "Recall is 0.80.\n```python\nprint('x')\n```\n```output\n```\n"
    )
    examples = parse_examples(page)
    first, second, block, _ = (example.job for example in examples)
    assert shlex.split(first[0]) == ["python3", "a.py", "-v"]
    assert shlex.split(block[0]) == ["python3", "-c", "print('x')\n"]
    results = {
        first: (0, "title\nrecall 0.85\nprecision 0.6\nf1 0.71\nsaved\n"),
        second: (0, "unquoted\n"),
        block: (0, "x\n"),
    }
    expected = page.replace("recall 0.80\nf1 0.70", "recall 0.85\nprecision 0.6\nf1 0.71")
    expected = expected.replace("```output\n", "```output\nx\n")
    assert update_page(page, examples, results) == expected
    assert update_page(expected, parse_examples(expected), results) == expected


def test_unsupported_number_is_detected():
    text = "Of 300, 0.5 or 30%, not 0.84, 46% or -0.5. `C=0.1` [a](1.5.md)\n```sh\n9.9\n```\n"
    assert find_unsupported_numbers(text, "0.500 0.846 0.3") == ["0.84", "46%", "-0.5"]


def test_broken_link_is_detected(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# A b\n[x](page.md#a-b) [x](#c) ![x](gone.png) [x](https://example.org)")
    assert find_broken_links(page) == ["#c", "gone.png"]
