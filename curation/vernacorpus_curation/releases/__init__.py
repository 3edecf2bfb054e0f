"""Named releases, and the comparison of new documents with them and with reference corpora."""
