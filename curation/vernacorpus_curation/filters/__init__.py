"""Quality filters: measurements of a text, each language's bounds, and the rules that compare them."""
