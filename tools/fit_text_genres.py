"""Fits the classifier that gives a genre to text without markup.

    python tools/fit_text_genres.py DATA_DIRECTORY

A text is the mean of its word pieces' embeddings in sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
(Apache-2.0), which is downloaded. A ridge regression is fitted on the Finnish, French and Swedish documents of
quality/registers.jsonl.xz (TurkuNLP; labelled by Laippala and colleagues; Creative Commons). The regression is linear,
so it is stored as one weight for each piece and genre, and the embeddings are not needed at run time.
"""

import json
import lzma
import struct
import sys
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download

from vernacorpus_core.text.content import Content
from vernacorpus_core.text.text_genre.classifier import MAX_PIECE_LENGTH, MODEL_PATH, PieceTable, hash_substrings

EMBEDDING_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
TRAINING_LANGUAGES = ("fi", "fr", "sv")
RIDGE_PENALTY = 2.0


def read_embeddings():
    """A safetensors file has a JSON header after its length, and then the raw tensors."""
    path = hf_hub_download(EMBEDDING_MODEL, "model.safetensors")
    with open(path, "rb") as file:
        (header_size,) = struct.unpack("<Q", file.read(8))
        tensor = json.loads(file.read(header_size))["embeddings.word_embeddings.weight"]
    return np.memmap(path, "<f4", "r", 8 + header_size + tensor["data_offsets"][0], tuple(tensor["shape"]))


def read_pieces():
    """Return the token id of each lower-case piece. Frequent pieces come first."""
    tokenizer = json.loads(Path(hf_hub_download(EMBEDDING_MODEL, "tokenizer.json")).read_bytes())
    token_ids = {}
    for token_id, (token, _) in enumerate(tokenizer["model"]["vocab"]):
        piece = token.replace("▁", " ").lower()
        if len(piece) <= MAX_PIECE_LENGTH:
            token_ids.setdefault(piece, token_id)
    return token_ids


def main(data_directory):
    token_ids = read_pieces()
    lengths = np.array([len(piece) for piece in token_ids])
    piece_hashes = hash_substrings("".join(token_ids))[lengths - 1, lengths.cumsum() - lengths]
    table = PieceTable(piece_hashes)
    embeddings = read_embeddings()[list(token_ids.values())]
    embeddings /= np.linalg.norm(embeddings, axis=1, keepdims=True)

    with lzma.open(data_directory / "quality/registers.jsonl.xz") as lines:
        rows = [row for row in map(json.loads, lines) if row["genre"] and row["language"] in TRAINING_LANGUAGES]
    genres = sorted({row["genre"] for row in rows})
    texts = [Content.from_text(row["text"]).text for row in rows]
    features = np.array([embeddings[table.find_pieces(text)].mean(axis=0) for text in texts], np.float64)
    targets = np.array([[row["genre"] == genre for genre in genres] for row in rows], np.float64)
    centred = features - features.mean(axis=0)
    penalty = RIDGE_PENALTY * (centred**2).sum(axis=1).mean() * np.eye(centred.shape[1])
    coefficients = np.linalg.solve(centred.T @ centred + penalty, centred.T @ targets)
    intercepts = targets.mean(axis=0) - features.mean(axis=0) @ coefficients

    weights = embeddings @ coefficients.astype(np.float32)
    scale = np.abs(weights).max() / 127
    np.savez_compressed(
        MODEL_PATH,
        piece_hashes=piece_hashes,
        genres=genres,
        weights=np.rint(weights / scale).astype(np.int8),
        intercepts=intercepts / scale,
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
