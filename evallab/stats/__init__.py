"""Confidence intervals, paired tests and calibration metrics, computed from arrays.

It imports neither scikit-learn nor scipy.stats, each of which would add over half to its import
time. Their metrics also give no row influences, which every interval and test here is built on.
"""
