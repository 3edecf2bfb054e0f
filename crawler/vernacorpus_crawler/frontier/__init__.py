"""The URLs to fetch, stored in SQLite or PostgreSQL. An entry is a (URL, locale) pair, and a worker leases whole sites.

`store.Frontier` is what a running crawl uses. `url_state_store.UrlStateStore` makes every change to a URL's row.
"""
