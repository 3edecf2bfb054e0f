id: A hash of the URL, the language and the extracted text.
url: The page's URL.
date: When the page was fetched, or the date of an input row.
locale: The locale to which the document was assigned.
language: The ISO 639-3 code of the language.
language_script: The ISO 15924 code of the script.
language_score: The confidence in the language, from 0 to 1.
text: The document's text.
tokens: The length of the text.
genre: The detected genre.
page_type: The detected type of the page.
license: The licence that the page or the input declares.
minhash_cluster_size: The number of copies that the document represents.
translation_of: The URL of the original, or else of the English version.
translation_group: An identifier that linked translations share.
title: The page's title.
published: The publication date that the page states.
site: The site that the page belongs to.
paragraph_scores: The language score of each line of the text.
variety_evidence: The evidence on which the locale was chosen.
variety_signals: The regions that the page points to, by signal, as JSON.
file_path: The file that held the record.
provenance: How the page was requested. Its fields are empty unless vernacorpus fetched it.
source_urls: Every URL that the text came through.
source_id: The input row's own id.
source_metadata: Selected columns of the input row, as JSON.
page_opt_outs_checked: Whether the page's headers and markup were checked for opt-outs.
opt_outs_checked_at: When the site's opt-out files were last read.
fluency_score: A model's score for how fluent the text is.
machine_generated_score: A model's score for how likely a machine wrote or translated the text.
quality_score: The score of the locale's calibrated quality model.
texts: The paragraphs, aligned with `images`.
images: The images, in reading order.
metadata: The URL, alt text, caption, size, format and SHA-256 of each image, as JSON.
image_bytes: The total size of the images.
