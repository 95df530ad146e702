"""Relevance maps of the trained transfer model."""
