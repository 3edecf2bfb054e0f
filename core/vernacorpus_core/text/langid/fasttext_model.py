"""Wraps any fastText classifier whose labels are languages, such as GlotLID, lid.176 or OpenLID."""

import math
import mmap
import struct
from collections.abc import Sequence
from pathlib import Path

from vernacorpus_core.errors import UserError
from vernacorpus_core.text.langid.labels import (
    UNKNOWN,
    LanguagePrediction,
    get_close_group,
    get_default_script,
    parse_label,
)
from vernacorpus_core.text.langid.scripts import (
    NO_SCRIPT,
    detect_script,
    fix_homoglyphs,
    get_script_family,
    sample_text,
)

# Wikipedia's codes that differ from ISO 639. `sh` is any of Serbian, Croatian and Bosnian.
_WIKIPEDIA_CODES = {"__label__als": "gsw"}
_SERBO_CROATIAN_LABEL = "__label__sh"
_SAMPLE_LENGTH = 10_000
_CANDIDATE_COUNT = 8
# The lower bound for a close language, because these models are overconfident within a group.
_MIN_PROBABILITY = 0.01
# The file's layout: magic, version and 56 bytes of settings; the dictionary's sizes; its entries, labels last.
_HEADER = struct.Struct("<64xiiiqq")
_ENTRY_SUFFIX_BYTES = 9
_PRUNED_ENTRY_BYTES = 8
# Then two matrices, each after a flag that says whether it is quantized.
_DENSE_HEADER = struct.Struct("<qq")
_QUANTIZED_HEADER = struct.Struct("<?qqi")
_CODEBOOK_HEADER = struct.Struct("<i12x")
_FLOAT_BYTES = 4
_CENTROID_COUNT = 256


class FastTextIdentifier:
    def __init__(self, path: Path) -> None:
        import fasttext

        read_model_labels(path)
        try:
            self._model = fasttext.load_model(str(path)).f
        except (ValueError, RuntimeError, MemoryError) as error:
            raise UserError(f"langid: cannot load {path} ({error}). Download or train the model again.") from None

    def predict_languages(self, texts: Sequence[str], hint: str | None = None) -> list[LanguagePrediction]:
        return [self.predict_language(text) for text in texts]

    def predict_paragraphs(self, pages: Sequence[Sequence[str]]) -> list[LanguagePrediction]:
        return [self.predict_language(text) for page in pages for text in page]

    def predict_language(self, text: str) -> LanguagePrediction:
        text = fix_homoglyphs(text)
        text_script = detect_script(text)
        if text_script == NO_SCRIPT or not (candidates := self._predict_candidates(text)):
            return LanguagePrediction(UNKNOWN, text_script, 0.0)
        language, script = _parse_model_label(candidates[0][1])
        # A model can predict a Latin-script language for a few Chinese characters.
        if script and get_script_family(script) != text_script and text_script != "Latn" and script == "Latn":
            return LanguagePrediction(UNKNOWN, text_script, 0.0)
        script = get_script_family(script or _resolve_script(language, text_script))
        return LanguagePrediction(
            language, script, 0.0 if language == UNKNOWN else _sum_probabilities(candidates, get_close_group(language))
        )

    def compute_group_log_odds(self, text: str, group: tuple[str, ...]) -> list[float]:
        candidates = [
            candidate for candidate in self._predict_candidates(text) if candidate[1] != _SERBO_CROATIAN_LABEL
        ]
        return [math.log(max(_MIN_PROBABILITY, _sum_probabilities(candidates, (language,)))) for language in group]

    def score_mixed_text(self, text: str, language: str) -> float:
        return _sum_probabilities(self._predict_candidates(text), get_close_group(language))

    def _predict_candidates(self, text: str) -> list[tuple[float, str]]:
        line = sample_text(text, _SAMPLE_LENGTH).replace("\n", " ").encode(errors="replace").decode() + "\n"
        return list(self._model.predict(line, _CANDIDATE_COUNT, 0.0, "replace"))


def read_model_labels(path: Path) -> set[tuple[str, str | None]]:
    """Return the model's (language, script or None) labels, and check the file's length. Weights are not read."""
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            entry_count, word_count, _, _, pruned_count = _HEADER.unpack_from(data)
            labels = []
            offset = _HEADER.size
            for index in range(entry_count):
                if (end := data.find(b"\0", offset)) < 0:
                    raise ValueError("the file is truncated")
                if index >= word_count:
                    labels.append(_parse_model_label(data[offset:end].decode()))
                offset = end + 1 + _ENTRY_SUFFIX_BYTES
            # fastText loads a truncated file without an error, and then makes wrong predictions.
            if _find_weights_end(data, offset + max(pruned_count, 0) * _PRUNED_ENTRY_BYTES) > len(data):
                raise ValueError("the file is truncated")
    except (ValueError, struct.error) as error:
        cause = "the file is truncated" if isinstance(error, struct.error) else error
        raise UserError(f"langid: cannot read {path} ({cause}). Download or train the model again.") from None
    if not labels:
        raise UserError(f"langid: {path} contains word vectors and no labels. Give a language identification model.")
    return {
        (language, variant)
        for language, script in labels
        for variant in (("Hans", "Hant") if script and get_script_family(script) == "Hani" else (script,))
    }


def _find_weights_end(data: mmap.mmap, offset: int) -> int:
    is_quantized = True
    for _ in ("input", "output"):
        is_quantized &= struct.unpack_from("?", data, offset)[0]
        offset += 1
        if not is_quantized:
            row_count, column_count = _DENSE_HEADER.unpack_from(data, offset)
            offset += _DENSE_HEADER.size + row_count * column_count * _FLOAT_BYTES
            continue
        has_norms, row_count, _, code_bytes = _QUANTIZED_HEADER.unpack_from(data, offset)
        offset += _QUANTIZED_HEADER.size
        for size in (code_bytes, row_count) if has_norms else (code_bytes,):
            offset += size
            offset += (
                _CODEBOOK_HEADER.size + _CODEBOOK_HEADER.unpack_from(data, offset)[0] * _CENTROID_COUNT * _FLOAT_BYTES
            )
    return offset


def _parse_model_label(label: str) -> tuple[str, str | None]:
    language, script = parse_label(_WIKIPEDIA_CODES.get(label, label))
    return language, {"Kore": "Hang"}.get(script or "", script)


def _resolve_script(language: str, text_script: str) -> str:
    """Japanese and Korean are not written in Han characters alone, though a paragraph may be."""
    default_script = get_default_script(language)
    return default_script if text_script == "Hani" and default_script in ("Jpan", "Hang") else text_script


def _sum_probabilities(candidates: list[tuple[float, str]], languages: tuple[str, ...]) -> float:
    return min(1.0, sum(probability for probability, label in candidates if _parse_model_label(label)[0] in languages))
