"""Task 8: chain the first seven tasks into one evaluation, from data to a report.

    1. Split the data, stratified.                          Task 1
    2. Train a baseline and two calibrated models.          Task 6
    3. Pick thresholds and metrics by use case.             Tasks 2 and 3
    4. Judge calibration: Brier score and reliability.      Tasks 4 and 5
    5. Compare the models with McNemar's test.              Task 7

Run it: python3 evaluation_pipeline.py        Lesson: docs/lessons/08-pipeline.md
Add --help for the options, which include your own data or predictions.
"""

from pathlib import Path

from evallab import run, task
from evallab.learner import (
    Dataset,
    Options,
    Predictions,
    Results,
    build_synthetic_dataset,
    check_output_directory,
    fit_models,
    hold_out,
    load_dataset,
    load_predictions,
    parse_options,
    pick_thresholds,
    report_results,
)

from calibration_evaluator import brier_score, draw_reliability, reliability_curve
from calibration_methods import calibrate
from data_loader import MEASUREMENTS, load_patients, split_data
from metric_selector import choose_threshold, select_metric
from metrics_calculator import compute_metrics, confusion_counts
from statistical_comparison import agreement_table, mcnemar_test


@task(8)
def predict_held_out(data: Dataset, options: Options) -> Predictions:
    """Return each model's probabilities for the test rows, and its thresholds.

    The test rows must play no part in fitting or choosing anything. A Dataset has features
    `.X` and outcomes `.y`. Three helpers do the bookkeeping, each around a function of yours:

    hold_out(data, options, split_data)
        returns two Datasets, train and test
    fit_models(train, options, calibrate)
        returns a dictionary of fitted models by name. Each has `.predict_proba(X)`, and
        `.out_of_fold`: each training row's probability, from a fit that did not see that row
    pick_thresholds(y_true, y_prob, options, choose_threshold)
        returns one model's thresholds for the use cases
    """
    # Step 1: get the train and test Datasets, from hold_out and your split_data.
    # Step 2: get the fitted models, from fit_models and your calibrate.
    # Step 3: fill two dictionaries, by model name. `scores` has each test row's probability of
    #         being ill, from the model's predict_proba. `thresholds` has what pick_thresholds and
    #         your choose_threshold select, without any use of the test rows.
    # Then return Predictions(data, test, scores, thresholds).
    raise NotImplementedError  # TODO: replace this line with your code


@task(8)
def score_predictions(predictions: Predictions, options: Options) -> Results:
    """Return the results for every model, and for every pair of models.

    predictions.y_true           the outcomes of the test rows
    predictions.decisions        {name: y_pred}, 0 or 1, at each model's threshold
    predictions.probabilities    {name: y_prob}, for the models that give probabilities
    predictions.pairs(options)   {pair: (pred_a, pred_b)}, for the pairs to compare
    """
    # The steps go on from predict_held_out's, with the numbers at the top of this file.
    # Start from `results = Results(predictions, options, metric)`, where metric is what
    # select_metric gives for options.use_case.
    # Step 3: for each model's decisions, store what confusion_counts returns in
    #         results.counts[name], and what compute_metrics returns in results.metrics[name].
    # Step 4: for each model's probabilities, store its brier_score in results.brier[name], and its
    #         reliability_curve in results.curves[name].
    # Step 5: for each pair, store its agreement_table in results.tables[pair], and the p-value from
    #         mcnemar_test in results.mcnemar[pair]. Then return the results.
    raise NotImplementedError  # TODO: replace this line with your code


def load_data(options: Options) -> Dataset:
    if options.data == "synthetic":
        return build_synthetic_dataset(*load_patients(), MEASUREMENTS)
    return load_dataset(options)


def main(output: Path) -> None:
    options = parse_options()
    output = options.output or output
    if options.predictions:
        predictions = load_predictions(options.predictions, options)
    else:
        check_output_directory(options, output)
        predictions = predict_held_out(load_data(options), options).apply_given_thresholds(options)
    results = score_predictions(predictions, options)
    # Writes results.json, report.html, the figures and, if models were trained, predictions.csv.
    report_results(results, draw_reliability, output)


if __name__ == "__main__":
    run(main)
