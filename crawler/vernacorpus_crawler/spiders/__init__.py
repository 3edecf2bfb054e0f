"""The `locale` spider, which runs a crawl from a plan."""
