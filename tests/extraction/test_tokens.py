import json

import pytest

from vernacorpus_core.errors import UserError
from vernacorpus_core.text.tokens import count_tokens

pytest.importorskip("tokenizers")


@pytest.mark.parametrize("word_count", [1, 5])
def test_tokenizer_file_neither_truncates_nor_pads(tmp_path, word_count):
    definition = {
        "version": "1.0",
        "truncation": {"direction": "Right", "max_length": 3, "strategy": "LongestFirst", "stride": 0},
        "padding": {
            "strategy": {"Fixed": 3},
            "direction": "Right",
            "pad_to_multiple_of": None,
            "pad_id": 0,
            "pad_type_id": 0,
            "pad_token": "?",
        },
        "added_tokens": [],
        "pre_tokenizer": {"type": "Whitespace"},
        "model": {"type": "WordLevel", "vocab": {"?": 0, "word": 1}, "unk_token": "?"},
    }
    path = tmp_path / "tokenizer.json"
    path.write_text(json.dumps(definition))
    assert count_tokens("word " * word_count, str(path)) == word_count


def test_invalid_tokenizer_file_is_a_user_error(tmp_path):
    path = tmp_path / "tokenizer.json"
    path.write_text("{")
    with pytest.raises(UserError, match="Cannot load the tokenizer"):
        count_tokens("word", str(path))
