"""Fits the codec's predictors. Only their rounded weights are stored, so floats are safe here."""
