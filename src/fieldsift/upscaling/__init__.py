"""Turning coarse fields into fine ones."""
