"""Prints the summary of an export."""

from vernacorpus_core.console import escape_control_characters
from vernacorpus_curation.mix.manifest import MixManifest
from vernacorpus_curation.terminal import print_table


def print_mix(manifest: MixManifest) -> None:
    locales = manifest["locales"]
    rows = [
        (
            label,
            f"{counts['tokens_before']:,}",
            f"{counts['tokens_after']:,}",
            f"{counts['tokens_after'] / (manifest['tokens'] or 1):.1%}",
            f"{counts['epochs']:.2f}",
            f"{counts['tokens_left_out']:,}",
            "capped" if counts["capped"] else "",
        )
        for label, counts in locales.items()
    ]
    print(
        f"Mix: {manifest['tokens']:,} tokens ({escape_control_characters(manifest['unit'])}) in "
        f"{manifest['documents']:,} documents; alpha {manifest['alpha']:g}, at most {manifest['max_epochs']} epochs"
    )
    if rows:
        print_table(("Locale", "Tokens before", "Tokens after", "Share", "Epochs", "Left out", ""), rows)
    if manifest["images"]:
        print(f"The documents have {manifest['images']:,} images, {manifest['images_per_document']:g} per document.")
    if manifest["empty_locales"] and not manifest["since"]:
        tags = ", ".join(manifest["empty_locales"])
        print(f"These locales have no document in the mix: {tags}.")
        print("Check --tokens, and run `vernacorpus coverage` for the cause.")
    if validation_count := sum(counts["validation_documents"] for counts in locales.values()):
        print(f"{validation_count:,} more documents are held out for validation.")
    if manifest["since"]:
        print(f"{manifest['removed_documents']:,} documents of {manifest['since']} have left: see mix/removed.parquet.")
    if manifest["release"]:
        print(f"Recorded the release {manifest['release']}. Copy mix/ now, because the next export replaces it.")
    budget = manifest["budget"]
    if budget and manifest["tokens"] < budget and all(counts["capped"] for counts in locales.values()):
        print(f"The mix is smaller than the budget of {budget:,} tokens. Raise mix.max_epochs, or collect more text.")
