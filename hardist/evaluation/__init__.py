"""Measures, intervals and calibration: pure functions of predictions and truth."""
