"""Rebuilding dropped variables from kept ones: the model, its training, its scores and its use."""
