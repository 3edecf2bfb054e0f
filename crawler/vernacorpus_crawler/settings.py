"""Default Scrapy settings. To extend them, start a module with `from vernacorpus_crawler.settings import *`."""

BOT_NAME = "vernacorpus"
SPIDER_MODULES = ["vernacorpus_crawler.spiders"]
TWISTED_REACTOR_ENABLED = False
LOG_LEVEL = "WARNING"
FEED_EXPORT_ENCODING = "utf-8"
ROBOTSTXT_OBEY = True
DOWNLOAD_TIMEOUT = 60
DOWNLOAD_VERIFY_CERTIFICATES = True
DEFAULT_REQUEST_HEADERS: dict[str, str] = {}
DOWNLOAD_HANDLERS = {
    **dict.fromkeys(("http", "https"), "vernacorpus_crawler.downloader.handler.GuardedDownloadHandler"),
    **dict.fromkeys(("data", "file", "ftp", "ftps", "s3")),
}

# A crawl listens on no port.
TELNETCONSOLE_ENABLED = False
REMOTE_CONTROL_ENABLED = False
EXTENSIONS_BASE = {
    "scrapy.extensions.corestats.CoreStats": 0,
    "scrapy.extensions.closespider.CloseSpider": 0,
    "scrapy.extensions.feedexport.FeedExporter": 0,
    "scrapy.extensions.logstats.LogStats": 0,
    "scrapy.extensions.memusage.MemoryUsage": 0,
}
SPIDER_MIDDLEWARES_BASE: dict[str, int] = {}
RESPONSE_MAX_ACTIVE_SIZE = 0

# The rest is for `scrapy fetch` and `scrapy shell`. The `locale` spider has its own headers, redirects and checks.
USER_AGENT = "Mozilla/5.0 (compatible; vernacorpus)"
ADDONS = {"vernacorpus_crawler.OptOutAddon": 100}
DOWNLOADER_MIDDLEWARES_BASE = {
    "scrapy.downloadermiddlewares.defaultheaders.DefaultHeadersMiddleware": 400,
    "scrapy.downloadermiddlewares.useragent.UserAgentMiddleware": 500,
    "scrapy.downloadermiddlewares.redirect.RedirectMiddleware": 600,
    "scrapy.downloadermiddlewares.stats.DownloaderStats": 850,
}
