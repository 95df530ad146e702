"""The baselines, the paper's models and the default one, behind one interface."""
