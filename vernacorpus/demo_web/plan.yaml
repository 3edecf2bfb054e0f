# The plan of `vernacorpus demo`. Its sites exist only while the demo runs.
name: demo
contact: https://example.org/vernacorpus-demo
proxy: ${DEMO_PROXY}
exit_check: http://exit.example/
tokenizer: words
locales:
  pl-PL:
    target: {documents: 8}                               # more than there is, to show a shortfall
    seeds:
      - {url: "http://gazeta.example/", genre: news}     # a sitemap, robots.txt and personal data
      - http://przedruki.example/                        # a repost and spam
      - http://pisarka.example/                          # opts out of AI training
  ko-KR:                                                 # one address, localised by Accept-Language
    target: {documents: 2}
    seeds: [http://journal.example/]
  th-TH:
    target: {documents: 2}
    seeds: [http://journal.example/]
  es-MX:                                                 # one address, localised by country
    target: {documents: 2}
    seeds: [http://diario.example/]
  es-ES:
    target: {documents: 2}
    seeds: [http://diario.example/]
  sr-RS:                                                 # both scripts, found through hreflang
    target: {documents: 2}
    seeds: [{url: "http://grad.example/", genre: government}]
  vi-VN:                                                 # mojibake
    target: {documents: 2}
    seeds: [http://tintuc.example/]
  rn-BI:                                                 # Kirundi: a listing, a licence and a PDF
    target: {documents: 2}
    seeds: [http://amakuru.example/]
taggers: {paragraphs: "demo_taggers:count_paragraphs"}   # adds a column; the module is beside this file
crawl: {delay: 0, render: never}                         # no delay: the servers are our own
mix: {alpha: 0.3, seed: 0}
