"""Renders the pages that need a browser. Playwright is imported only when the first such page is found."""
