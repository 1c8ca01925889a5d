"""The training step, the training loop, and the files of runs and sweeps."""
