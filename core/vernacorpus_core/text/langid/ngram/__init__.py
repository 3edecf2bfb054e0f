"""The built-in language identifier: one word and character n-gram model for each language."""
