"""Replaces personal data with typed tokens."""

from vernacorpus_curation.pii.masker import mask_pii, mask_text

__all__ = ["mask_pii", "mask_text"]
