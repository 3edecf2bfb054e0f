"""Finds new URLs in pages and sitemaps, and adds them to the frontier."""
