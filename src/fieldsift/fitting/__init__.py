"""The one training loop, its batches, its device policy and its checkpoints."""
