"""Everything that task scripts import from evallab, besides `run` and `task`.

The imports are lazy, so a script loads only the modules that define the names it imports.
"""

lazy from evallab.arrays import Features, Floats, Folds, Integers, Labels, Probabilities
lazy from evallab.cli.evaluate import check_output_directory
lazy from evallab.cli.evaluate_options import Options
lazy from evallab.cli.evaluate_options import parse_pipeline_options as parse_options
lazy from evallab.coach.case.answers import Claim
lazy from evallab.coach.running import get_task_statuses
lazy from evallab.datasets.builtin import build_synthetic_dataset
lazy from evallab.datasets.dataset import Dataset
lazy from evallab.learner.audits.admissions import (
    DATA_DICTIONARY,
    Column,
    measure_true_gene_auc,
    measure_true_sepsis_auc,
    simulate_admissions,
    simulate_genes,
)
lazy from evallab.learner.audits.clinics import (
    AgeBands,
    Clinic,
    measure_true_recalls,
    simulate_clinic,
)
lazy from evallab.learner.audits.comparison import draw_auc_audit, print_audit
lazy from evallab.learner.audits.diagnoses import DIAGNOSES, measure_true_scores, simulate_diagnoses
lazy from evallab.learner.audits.studies import simulate_contest, simulate_scan_study
lazy from evallab.learner.audits.visits import Visits, simulate_voice_visits, simulate_ward_visits
lazy from evallab.learner.case_study import Case, load_case, write_answer
lazy from evallab.learner.predictions import Predictions, load_predictions
lazy from evallab.learner.results import Results, report_results
lazy from evallab.learner.saving import save_output
lazy from evallab.learner.task_statuses import attach_task_statuses
lazy from evallab.learner.training import fit_models, hold_out, load_dataset, pick_thresholds
lazy from evallab.modeling.builtin_estimators import Classifier, make_model
lazy from evallab.modeling.thresholds import shorten_threshold
lazy from evallab.progress import track_progress
lazy from evallab.reporting.binary_panels import (
    draw_bin_counts,
    draw_confusion,
    draw_precision_recall,
    draw_roc,
    draw_thresholds,
)
lazy from evallab.reporting.figure_specs import build_figure_specs
lazy from evallab.reporting.figures import COLORS, GREY, create_figure, draw_legend_below
lazy from evallab.reporting.terminal import print_table, print_wrapped
lazy from evallab.stats.counts import count_confusion
lazy from evallab.stats.ranking import rank
lazy from evallab.text import format_p_value

__all__ = [name for name in globals() if not name.startswith("_")]
