"""Neural networks, and nothing about how they are trained."""
