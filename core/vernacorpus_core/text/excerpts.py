"""Bounds the cost of a classifier by sampling a long text."""


def sample_excerpts(text: str, excerpt_count: int, excerpt_length: int) -> str:
    """Return evenly spaced excerpts of `text`, without the words that their ends cut."""
    step = len(text) // excerpt_count
    if step <= excerpt_length:
        return text
    excerpts = [text[start : start + excerpt_length] for start in range(0, step * excerpt_count, step)]
    return " ".join(excerpt.partition(" ")[2].rpartition(" ")[0] or excerpt for excerpt in excerpts)
