"""The simulators of Tasks 18-22, the true values that they imply, and the shared output."""

TRUTH_SEED = 1000  # of the samples that give the true values; no script passes this seed
