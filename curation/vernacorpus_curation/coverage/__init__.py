"""Compares the corpus with the plan's targets, and presents the result as a table, as JSON or as an HTML report."""
