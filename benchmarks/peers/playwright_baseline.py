"""The rendering baseline: the script that a Playwright user would write, which reuses one page for each task.

    python playwright_baseline.py BROWSER PROXY CONCURRENCY MARKER URL...    (a loopback proxy only)

It waits until each page's network is idle, reads the HTML and stores nothing.
The last line printed is JSON: the number of pages whose HTML contains MARKER.
"""

import asyncio
import json
import sys

from playwright.async_api import async_playwright


async def main(executable_path, proxy, concurrency, marker, *urls):
    pending_urls = iter(urls)

    async def render_pages(context):
        page = await context.new_page()
        complete_count = 0
        for url in pending_urls:
            await page.goto(url, wait_until="networkidle")
            complete_count += marker in await page.content()
        return complete_count

    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=executable_path, proxy={"server": proxy})
        context = await browser.new_context()
        counts = await asyncio.gather(*(render_pages(context) for _ in range(int(concurrency))))
        await browser.close()
    print(json.dumps({"pages": sum(counts)}))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
