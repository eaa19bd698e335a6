"""Training a prior: its images, its steps and its checkpoints."""
