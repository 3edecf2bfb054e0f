"""robots.txt and the other site-wide opt-out files. `vernacorpus_core.text.opt_outs` reads per-page opt-outs."""
