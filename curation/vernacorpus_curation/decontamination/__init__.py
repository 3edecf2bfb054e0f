"""Finds documents that share text with an evaluation set."""
