"""Build answers to Task 23 from the simulator's hidden risks."""

import json
from dataclasses import asdict, replace

from evallab.coach.case.answers import Answer, Claim
from evallab.coach.case.hospital import draw_hospital
from evallab.coach.case.patients import simulate_new_patients
from evallab.coach.case.scoring import score_answer


def build_best_answer(case_id, seed=None):
    hospital = draw_hospital(seed or case_id)
    risks = [patient.risk for patient in simulate_new_patients(hospital)]
    decisions = tuple(risk * hospital.cost_ratio >= 1 - risk for risk in risks)
    answer = Answer(case_id, decisions, Claim(0, 0, 0))
    cost = score_answer(hospital, answer).true_cost
    return replace(answer, claim=Claim(cost, cost - 0.05, cost + 0.05))


def save_answer(directory, answer):
    directory.mkdir(parents=True, exist_ok=True)
    rows = [f"P{answer.case_id}-{n:05},{d:d}\n" for n, d in enumerate(answer.decisions, 1)]
    (directory / "decisions.csv").write_text("patient_id,decision\n" + "".join(rows))
    claim = {"case": answer.case_id} | asdict(answer.claim)
    (directory / "claim.json").write_text(json.dumps(claim))
