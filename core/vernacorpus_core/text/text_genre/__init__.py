"""Classifies the genre of a text that has no markup."""
