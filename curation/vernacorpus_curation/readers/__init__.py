"""Find input files, divide them into shards, and read their records."""
