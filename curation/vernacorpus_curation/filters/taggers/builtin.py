"""The taggers that run by default."""

from collections.abc import Collection

from vernacorpus_curation.filters.taggers.base import BuiltinTagger
from vernacorpus_curation.filters.taggers.fluency import FluencyTagger
from vernacorpus_curation.filters.taggers.machine_generated import MachineGeneratedTagger

BUILTIN_TAGGERS: tuple[BuiltinTagger, ...] = (FluencyTagger(), MachineGeneratedTagger())


def select_builtin_taggers(languages: Collection[str]) -> list[BuiltinTagger]:
    """Return the taggers that can score at least one of `languages`."""
    return [tagger for tagger in BUILTIN_TAGGERS if not set(languages).isdisjoint(tagger.list_languages())]
