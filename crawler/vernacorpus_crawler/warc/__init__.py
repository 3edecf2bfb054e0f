"""Writes WARC files, and publishes them in the workspace's warc/ directory."""
