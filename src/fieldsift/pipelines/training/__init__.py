"""Train the final transfer model, test it, and rerun the paper's studies on request."""
