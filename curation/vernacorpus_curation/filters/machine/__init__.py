"""Detects machine-made text from its wording: the model, its training, and the verdicts on whole sites."""
