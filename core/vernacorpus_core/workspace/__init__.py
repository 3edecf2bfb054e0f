"""The workspace: its storage, and the schemas of the files that the crawler and curation share."""
