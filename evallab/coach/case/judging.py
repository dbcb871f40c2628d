"""The verdict on Task 23. It runs none of the learner's code, so it needs no worker."""

from dataclasses import replace

from evallab.coach.case.answers import Answer, read_answer
from evallab.coach.case.diagnosis import diagnose_failure, format_explanation
from evallab.coach.case.directory import CASE_COMMAND, list_answer_files, read_manifest
from evallab.coach.case.file_names import CASE_DIRECTORY
from evallab.coach.case.hospital import draw_hospital
from evallab.coach.case.identity import DEMONSTRATION_CASE_ID
from evallab.coach.case.scoring import MAX_EXCESS_COST, Score, score_answer
from evallab.coach.course import read_course
from evallab.coach.static_checks import run_static_checks
from evallab.coach.tasks import Task
from evallab.coach.verdict import FailureKind, Location, Status, Verdict
from evallab.errors import LabError

NO_ANSWER = "no answer"
MALFORMED_ANSWER = "malformed answer"
OTHER_CASE = "answer to another case"


def judge_case_directory(task: Task) -> Verdict:
    """Return the verdict on the answer files in the lab's case/ directory."""
    if not list_answer_files(task.lab):
        if verdict := run_static_checks(task, task.path):
            return verdict
        message = (
            f"Your script has code, but there is no answer in {CASE_DIRECTORY}/ yet. The script "
            f"writes one when it runs without an error: python3 lab.py run {task.number}"
        )
        return replace(reject_answer(task, NO_ANSWER, message), location=Location(task.script))
    try:
        manifest, answer = read_manifest(task.lab), read_answer(task.lab / CASE_DIRECTORY)
    except LabError as error:
        return reject_answer(task, MALFORMED_ANSWER, str(error))
    if answer.case_id != manifest.case_id:
        message = (
            f"This answer is for case {answer.case_id}, but {CASE_DIRECTORY}/ holds case "
            f"{manifest.case_id}, which is another ID's. Run your analysis again, or get the "
            f"right case with: {CASE_COMMAND}"
        )
        return reject_answer(task, OTHER_CASE, message)
    if manifest.is_assigned:
        message = (
            "Only the form of your answer was checked, and it is valid. Whether it is a good "
            "answer is not known here: only your instructor can score an assigned case."
        )
        return Verdict(task.number, Status.NOT_CHECKED, message)
    verdict = judge_answer(task, answer, seed=manifest.case_id)
    if verdict.status is Status.PASSED and answer.case_id == DEMONSTRATION_CASE_ID:
        note = f"This is the demonstration case, which earns no credit. Next: {CASE_COMMAND}"
        return replace(verdict, message=f"{verdict.message}\n{note}")
    return verdict


def describe_crashed_script(task: Task) -> Verdict:
    """Return the verdict on a run that raised. Any answer in case/ is not that run's result."""
    message = "The script stopped before it wrote an answer. Fix the error above, and run it again."
    if list_answer_files(task.lab):
        message += (
            f"\n{CASE_DIRECTORY}/ still holds your earlier answer, which `check` and `submit` use."
        )
    return Verdict.from_failure(task, FailureKind.EXCEPTION, message)


def judge_answer(task: Task, answer: Answer, seed: str) -> Verdict:
    """Score a well-formed answer against the hospital that `seed` draws."""
    hospital = draw_hospital(seed)
    score = score_answer(hospital, answer)
    if score.passed:
        return Verdict(task.number, Status.PASSED, format_score(score))
    cause = diagnose_failure(hospital, answer, score)
    # A handout has no lesson for a private task, or for one that the course omits.
    lessons = {each.number for each in read_course(task.lab).tasks if not each.is_private}
    message = f"{format_score(score)}\nLikely cause: {cause}. {format_explanation(cause, lessons)}"
    return reject_answer(task, cause.value, message)


def reject_answer(task: Task, mistake: str, message: str) -> Verdict:
    location = Location(f"{CASE_DIRECTORY}/")
    verdict = Verdict.from_failure(task, FailureKind.WRONG_ANSWER, message, location)
    return replace(verdict, mistake=mistake)


def format_score(score: Score) -> str:
    """Describe both counts. The true cost is given only on a pass, or it could be copied."""
    decisions = (
        f"Decisions: {'good' if score.has_good_decisions else 'too costly'}. They cost "
        f"{score.excess_cost:.0%} more than the best possible; the limit is {MAX_EXCESS_COST:.0%}."
    )
    claim = f"{score.claim.cost:.3f} ({score.claim.low:.3f} to {score.claim.high:.3f})"
    if not score.has_close_claim:
        side = "above" if score.claim_error > 0 else "below"
        assessment = f"too far off. {claim} is well {side} the true cost."
    elif score.has_wide_interval:
        assessment = f"too vague. {claim} is much wider than the data require."
    elif score.has_narrow_interval:
        assessment = f"too precise. {claim} is much narrower than the data allow."
    elif score.passed:
        assessment = f"honest. You claimed {claim}, and the true cost is {score.true_cost:.3f}."
        if not score.claim.low <= score.true_cost <= score.claim.high:
            assessment += (
                " That is outside your interval, but by no more than chance explains: a correct "
                "95% interval misses one time in twenty."
            )
    else:
        assessment = f"honest. {claim} is close to the true cost."
    return f"{decisions}\nClaim: {assessment}"
