"""The code that the crawler and curation share: the plan, the workspace and text processing."""
