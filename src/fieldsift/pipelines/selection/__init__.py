"""Which variables to keep, and what dropping the others costs."""
