"""Corpus-wide deduplication and boilerplate removal. These steps write decisions, which `publish` applies."""
