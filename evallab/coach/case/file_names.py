"""The names of case/ and of the files in it."""

CASE_DIRECTORY = "case"
MANIFEST_FILE = "case.json"
TRAINING_FILE = "training.csv"
NEW_PATIENTS_FILE = "new_patients.csv"
GIVEN_FILES = ("brief.md", "dictionary.csv", TRAINING_FILE, NEW_PATIENTS_FILE, MANIFEST_FILE)
DECISIONS_FILE = "decisions.csv"
CLAIM_FILE = "claim.json"
ANSWER_FILES = (DECISIONS_FILE, CLAIM_FILE)
