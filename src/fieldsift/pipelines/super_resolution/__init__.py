"""The `super-resolution` pipeline."""
