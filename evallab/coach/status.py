"""The status of each task, and the learner's next step."""

from collections.abc import Mapping
from pathlib import Path

from evallab.coach.case.directory import list_answer_files
from evallab.coach.checking import iter_verdicts
from evallab.coach.course import Course, Part, read_course
from evallab.coach.quiz import format_quiz_score
from evallab.coach.static_checks import is_started
from evallab.coach.tasks import Task, format_task_numbers
from evallab.coach.verdict import Status, Verdict
from evallab.paths import format_relative_path
from evallab.text import escape_control_characters

PROGRESS_LABELS = frozendict(
    {Part.LAB: "lab tasks passed", Part.ELECTIVES: "electives", Part.JUDGEMENT: "judgement tasks"}
)


def list_active_tasks(lab: Path) -> list[Task]:
    """Return the graded tasks, and any optional one that was started."""
    course = read_course(lab)
    started_tasks = [
        task
        for task in course.optional_tasks
        if is_started(task) or (task.is_case_study and list_answer_files(lab))
    ]
    return sorted([*course.points, *started_tasks], key=lambda task: task.number)


def print_progress(lab: Path) -> None:
    course = read_course(lab)
    verdicts = dict(zip(course.tasks, iter_verdicts(course.tasks), strict=True))
    for part in sorted(set(map(course.get_part, course.tasks)), key=list(Part).index):
        print(part)
        for task, verdict in verdicts.items():
            if course.get_part(task) is part:
                row = f"  {task.number:>2}  {task.title:<25} {verdict.status:<14}{task.script}"
                print(f"{row}  ({score})" if (score := format_quiz_score(task)) else row)
        print()
    print(format_progress(course, verdicts))


def format_progress(course: Course, verdicts: Mapping[Task, Verdict]) -> str:
    """Return the counts of passed tasks, and the next task to work on."""
    counts = []
    for part, label in PROGRESS_LABELS.items():
        if statuses := [v.status for task, v in verdicts.items() if course.get_part(task) is part]:
            counts.append(f"{statuses.count(Status.PASSED)} of {len(statuses)} {label}")
    lines = [f"Progress: {'; '.join(counts)}."]
    if numbers := [task.number for task, v in verdicts.items() if v.status is Status.NOT_CHECKED]:
        lines.append(f"Only your instructor can check {format_task_numbers(numbers)}.")
    for status, verb in ((Status.FAILED, "fix"), (Status.NOT_STARTED, "start")):
        if task := next((task for task, v in verdicts.items() if v.status == status), None):
            location = verdicts[task].location
            lines.append(f"Next: {verb} Task {task.number} ({task.title}), at {location}")
            if task.lesson:
                lines.append(f"Its lesson: {format_relative_path(task.lesson)}")
            break
    else:
        lines.append("Next: hand in with `python3 lab.py submit`, or evaluate data of your own.")
    return escape_control_characters("\n".join(lines))
