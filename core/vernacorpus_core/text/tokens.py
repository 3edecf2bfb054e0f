"""Counts tokens with the plan's tokenizer."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import xxhash

from vernacorpus_core.errors import UserError, require_extra
from vernacorpus_core.text.words import Words, split_words


def count_tokens(text: str, tokenizer: str, words: Words | None = None) -> int:
    """Count the tokens of `text`. Pass its `words`, if they are available, to avoid splitting it again."""
    if tokenizer == "words":
        return len(split_words(text) if words is None else words)
    return _load_token_counter(tokenizer)(text)


def get_token_unit_name(tokenizer: str) -> str:
    """Return the name of the token unit in reports. It includes a hash for a file, whose content can change."""
    path = Path(tokenizer)
    return f"{path.name} {xxhash.xxh32_hexdigest(path.read_bytes())}" if path.is_absolute() else tokenizer


@cache
def _load_token_counter(name: str) -> Callable[[str], int]:
    from huggingface_hub import hf_hub_download

    with require_extra("tokenizers", "A Hugging Face `tokenizer`"):
        from tokenizers import Tokenizer

    try:
        model = Tokenizer.from_file(name if Path(name).is_absolute() else hf_hub_download(name, "tokenizer.json"))
    except Exception as error:  # The library raises plain Exception.
        cause = str(error).strip().partition("\n")[0]
        raise UserError(
            f"Cannot load the tokenizer '{name}': {cause} Use words, a Hugging Face name or a tokenizer.json."
        ) from None
    # A tokenizer file can be configured to truncate or pad every text to the model's context length.
    encoder: Any = model
    if hasattr(model, "compile"):
        model.truncation = model.padding = None
        encoder = model.compile()
    else:
        # The API before tokenizers 1.0, which transformers requires.
        encoder.no_truncation()
        encoder.no_padding()
    return lambda text: len(encoder.encode(text, add_special_tokens=False))
