"""Task 23's declaration. It has no check function: evallab.coach.case scores the answer files."""

TITLE = "Case study"
SCRIPT = "electives/case_study.py"
HINTS = (
    "Look before you fit. For each column of dictionary.csv, ask whether its value is final when "
    "the decision is made. Then ask what one row is, and in what ways the new patients differ "
    "from the training rows. Not everything that looks suspicious is a problem.",
    'case.training["patient_id"].value_counts() shows whether patients repeat. '
    'case.training.resample("MS", on="date").mean(numeric_only=True).to_string() shows each '
    "column by month: compare it with the log in brief.md. Compare .describe() of the two tables, "
    "too, and look for codes that mean missing. The threshold follows from the costs, as the "
    "lesson shows.",
    "Choose the rows and columns that resemble the new patients at the time of the decision. If a "
    "column jumps on some date, keep only the later rows, or add the jump to the earlier ones. Get "
    "a held-out probability for each such patient, with no patient on both sides of a split. Then:"
    "\ncosts = np.where(y_prob >= threshold, ..., ...)   # what each decision cost"
    "\nThe claim is their mean, with an interval over patients. Refit on all of the chosen rows, "
    "and apply the same threshold to the new patients.",
)
