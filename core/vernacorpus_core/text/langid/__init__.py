"""Language and script identification, for a whole text and for each block of a page."""

from vernacorpus_core.text.langid.identification import identify
from vernacorpus_core.text.langid.labels import LanguagePrediction

__all__ = ["LanguagePrediction", "identify"]
