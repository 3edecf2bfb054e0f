# The causes of a shortfall. A lost page counts toward the first cause that lists its reason, else the first that lists
# its stage, else the first that lists its reason's category in vernacorpus_core/workspace/reasons.py.
# The crawl's skipped URLs have the stage `crawl`, and its unfetched URLs have the stage `pending`.
# A `blocking` cause is always the main one, because the other counts are incomplete until it is resolved.
# Placeholders: {pages} is the count with its unit, and {top} is the most frequent reason, or a genre.
budget:
  categories: [budget]
  blocking: true
  message: "The crawl reached its {top} budget with {pages} still waiting"
  next_step: Raise crawl.{top} in the plan, and run again.
unfinished:
  categories: [unfinished]
  blocking: true
  message: "The crawl stopped with {pages} still waiting"
  next_step: Run `vernacorpus run` again.
disk_full:
  reasons: [disk_full]
  blocking: true
  message: "The disk filled up with {pages} still waiting"
  next_step: Free some space, and run again.
wrong_exit:
  reasons: [wrong_exit]
  blocking: true
  message: "The proxy exits in another country, which stopped {pages}"
  next_step: Fix the proxy's country, and confirm it with `vernacorpus check`.
no_browser:
  reasons: [no_browser]
  message: "No browser could render {pages}"
  next_step: Install Chromium, or run `playwright install chromium`; then run again.
local_fault:
  categories: [local_fault]
  message: "A fault on the crawler's side stopped {pages}, mostly with the reason {top}"
  next_step: Check this machine's network connection and resource limits, and run again.
proxy:
  categories: [proxy]
  message: "The proxy did not let {pages} through"
  next_step: Check its address, password and credit with `vernacorpus check`.
wrong_language:
  categories: [other_language]
  message: "Another language was served on {pages}"
  next_step: Add seeds that are in this language; `vernacorpus check` shows what sites serve to this locale.
barren:
  reasons: [barren]
  message: "The crawl did not fetch {pages}, in parts of sites that had yielded too little text in this language"
  next_step: Add seeds that lead to text in this language; `vernacorpus check` shows what sites serve to this locale.
unreachable:
  categories: [unreachable]
  message: "Sites did not answer for {pages}"
  next_step: >-
    Run again later, with `--refresh` for pages that gave a server error. If the failures persist, test the proxy with
    `vernacorpus check`.
excluded:
  reasons: [excluded]
  message: "The plan's exclude list kept out {pages}"
  next_step: Add seeds on other sites. If you have taken an entry out of `exclude`, run `vernacorpus run --refresh`.
opted_out:
  stages: [opt_out]
  categories: [opt_out, image_opt_out]
  message: "Site owners opted out of {pages}, mostly with the signal {top}"
  next_step: Add seeds on other sites, or ask the owners for a licence.
not_for_crawlers:
  message: "Sites mark {pages} as not for crawlers, as they do with forms, searches and old revisions"
  next_step: Nothing needs to be done, unless `vernacorpus explain` shows that articles are among them.
skipped_addresses:
  reasons: ["trap:pattern", "trap:action"]
  message: "The crawl skipped {pages} whose addresses look like actions, or like those of pages that gave nothing new"
  next_step: >-
    Nothing needs to be done, unless `vernacorpus explain` shows that articles are among them.
    `vernacorpus run --refresh` tries the skipped patterns again.
refused:
  categories: [refused]
  message: "A login, bot wall, consent screen or long crawl delay blocked {pages}"
  next_step: Add seeds on other sites.
scanned_pdfs:
  reasons: [needs_ocr]
  message: "PDFs that are scans have no text, which left out {pages}"
  next_step: Give them a text layer with an OCR tool and add them with `curate --input`, or add seeds that publish HTML.
other_variety:
  categories: [other_variety]
  message: "Nothing ties {pages} to this region"
  next_step: Add seeds on this country's sites, or add the bare language to the plan to keep such pages.
duplicates:
  stages: [boilerplate]
  categories: [duplicate]
  message: "Deduplication and boilerplate removal rejected {pages}"
  next_step: Add seeds on sites that write their own text.
translated:
  categories: [translation]
  message: "Translation rules rejected {pages}, mostly with the reason {top}"
  next_step: Add seeds on local sites; list a site that people translate under translations.human_sites.
images_absent:
  reasons: [images_absent]
  message: "No input holds the pictures of {pages}"
  next_step: >-
    Run `vernacorpus run` to fetch them, or add the WARC files that have them with `curate --input`.
    If a crawl has tried, `vernacorpus explain` with a picture's address says why it got none.
no_images:
  categories: [images]
  message: "No picture was fit to keep on {pages}"
  next_step: Add seeds on illustrated sites, such as blogs.
page_type:
  reasons: [page_type]
  message: "The plan's page_types left out {pages}"
  next_step: Add seeds on sites with more content pages, or add types to `page_types`.
blocklist:
  categories: [blocklist]
  message: "A blocklist rejected {pages}"
  next_step: Add seeds on other sites, or take the good ones off filters.blocklist.
license:
  categories: [license]
  message: "No licence that the plan lists was found on {pages}"
  next_step: Add seeds on openly licensed sites, such as wikis, or add licences to `licenses`.
contaminated:
  categories: [contamination]
  message: "An evaluation set shares text with {pages}"
  next_step: Add seeds on sites that the sets in `decontaminate` were not drawn from.
filter:
  categories: [filter]
  message: "Filters rejected {pages}, mostly by the rule {top}"
  next_step: Read them with `vernacorpus review --locale {locale}`, and change `{top}` in the plan if they are good.
no_text:
  categories: [no_text]
  message: "No main text was found on {pages}"
  next_step: "Add seeds on sites with articles. If scripts write the text, set `crawl: {{render: always}}`."
no_seeds_left:
  message: "The sites have been read to their end, and no seeds are left"
  next_step: Add seeds for {locale}, or host lists with `vernacorpus seeds`.
not_crawled:
  message: "All inputs have been read, and nothing has been crawled for this locale"
  next_step: Add inputs with `curate --input`, or crawl with `vernacorpus run`.
not_curated:
  message: "The plan changed for {locale} after the last curate"
  next_step: Run `vernacorpus curate`.
genre:
  message: "Too few pages are of the genre {top}"
  next_step: "Add seeds for it, such as `{{url: ..., genre: {top}}}`, or lower its share."
