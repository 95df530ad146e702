"""Split the samples, and learn scaling and climatology from the training part."""
