"""Analysis of one response: main text, images, links, hreflang, opt-outs and language."""
