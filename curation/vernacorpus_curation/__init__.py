"""Turn WARC and other inputs into a corpus: extraction, filters, dedup, masking, coverage and the mix."""
