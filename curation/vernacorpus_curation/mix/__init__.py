"""The export: samples the corpus by language, shuffles it, and writes it to mix/."""
