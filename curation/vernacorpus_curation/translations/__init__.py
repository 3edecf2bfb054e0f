"""Links documents that are translations of each other, and detects machine translation."""
