"""Task 1: split the patients into a training set and a test set.

A model has seen the outcomes of its training rows, so scoring it on them is data leakage.
Hold out a test set with the same prevalence (fraction ill), and the same rows on every run.

Run it: python3 data_loader.py        Lesson: docs/lessons/01-split.md
"""

from pathlib import Path

from evallab import run, task
from evallab.learner import Features, Labels, print_table, print_wrapped, save_output

from sklearn.datasets import make_classification
from sklearn.model_selection import train_test_split

# The patients are synthetic: these names only label columns of generated numbers.
MEASUREMENTS = (
    "age",
    "blood_pressure",
    "cholesterol",
    "glucose",
    "body_mass_index",
    "heart_rate",
    "white_cells",
    "haemoglobin",
    "creatinine",
    "c_reactive_protein",
)


def load_patients() -> tuple[Features, Labels]:
    """Return 10 features `X` and the outcome `y` (1 is ill) of 1,000 synthetic patients."""
    X, y = make_classification(
        1000, 10, n_informative=5, n_redundant=2, weights=[0.7, 0.3], random_state=42
    )
    return X, y


# @task marks a gap for you to fill. Features and Labels are just names for NumPy arrays.
@task(1)
def split_data(
    X: Features, y: Labels, test_size: float = 0.3, seed: int = 42
) -> tuple[Features, Features, Labels, Labels]:
    """Return `X_train, X_test, y_train, y_test`, holding out a fraction `test_size` of the rows.

    X has one row per patient, and y has each patient's outcome. Both sets must have the same
    fraction of ill patients (a stratified split), and one `seed` must always give one split.
    """
    # Step 1: split X and y together, so that each patient keeps their outcome. The split must
    #         follow test_size and seed, and be stratified by the outcome.
    # Step 2: return the four parts, in the order above.
    raise NotImplementedError  # TODO: replace this line with your code


def main(output: Path) -> None:
    X, y = load_patients()
    _, _, y_train, y_test = split_data(X, y)
    subsets = {"all": y, "training": y_train, "test": y_test}

    print_wrapped(f"{len(y):,} synthetic patients, with {len(MEASUREMENTS)} features each.")
    print_table(
        ["", "patients", "ill", "prevalence"],
        [
            [name, len(subset), sum(subset), sum(subset) / len(subset)]
            for name, subset in subsets.items()
        ],
    )
    print_wrapped("Models learn from the training rows and are scored on the test rows alone.")
    print_wrapped("Stratifying gives both sets the same prevalence. The seed makes it repeatable.")
    sizes = {
        name: {"patients": len(subset), "ill": sum(subset)} for name, subset in subsets.items()
    }
    save_output(output / "task1_split.json", sizes)


if __name__ == "__main__":
    run(main)
