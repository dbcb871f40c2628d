"""A verdict must not depend on which answers were judged before it."""

import pytest
from fixture_course import make_answer, write_course

from evallab.coach.judge import judge_in_worker, open_local_exchange
from evallab.coach.tasks import find_task
from evallab.coach.transcripts import MAX_TRANSCRIPT_BYTES, MAX_TRANSCRIPTS_PER_GAP, Recorder
from evallab.coach.verdict import Status

BODIES = {
    "return np.mean(values**2)": Status.PASSED,
    "return float(np.mean(values**2))": Status.PASSED,
    "return np.mean(values**2) + 1e-13 * (len(values) == 5)": Status.PASSED,
    "return np.sum(values**2)": Status.FAILED,
    "return np.mean(values**2) * (len(values) < 5)": Status.FAILED,
    "return np.mean(values**2) if len(values) < 5 else 1 / 0": Status.FAILED,
    "import summaries\nreturn summaries.mean_square(values)": Status.FAILED,
}


def judge_body(task, body, transcripts, seed=0):
    """Return the verdict, and the number of requests that the worker received."""
    task.path.write_text(make_answer(mean_square=body), encoding="utf-8")
    requests = []
    with open_local_exchange(task, task.path) as exchange:

        def record_request(request):
            requests.append(request)
            return exchange(request)

        verdict = judge_in_worker(
            task, task.path, seed, record_request, 30, transcripts=transcripts
        )
    return verdict, len(requests)


@pytest.fixture
def task(tmp_path):
    return find_task(write_course(tmp_path), 1)


def test_transcripts_change_no_verdict_and_no_call_count(task):
    expected = {body: judge_body(task, body, None) for body in BODIES}
    assert {body: verdict.status for body, (verdict, _) in expected.items()} == BODIES
    transcripts = {}
    for body in [*BODIES, *reversed(BODIES)]:
        assert judge_body(task, body, transcripts) == expected[body]
    assert [len(each) for each in transcripts.values()] == [3]  # one for each distinct pass


def test_another_seed_does_not_use_the_transcripts(task):
    transcripts = {}
    for seed in (0, 1):
        judge_body(task, "return np.mean(values**2)", transcripts, seed)
    first, second = transcripts.values()
    assert first[0].messages[-1].request != second[0].messages[-1].request


def test_a_reply_is_not_reused_for_another_request():
    transcripts, first = [], Recorder(bytes.upper)
    first.exchange(b"a")
    first.record_pass(transcripts, [])
    second = Recorder(lambda request: request * 2)
    assert second.find_match(transcripts) is None
    assert second.exchange(b"b") == b"bb"


def test_transcripts_are_bounded_in_count_and_size():
    transcripts = []
    for size in (MAX_TRANSCRIPT_BYTES, *range(2 * MAX_TRANSCRIPTS_PER_GAP)):
        recorder = Recorder(bytes.upper)
        recorder.exchange(b"a" * size)
        recorder.record_pass(transcripts, [])
    sizes = [len(each.messages[0].reply) for each in transcripts]
    assert sizes == list(range(MAX_TRANSCRIPTS_PER_GAP))
