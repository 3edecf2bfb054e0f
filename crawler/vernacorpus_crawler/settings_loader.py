"""Loads the Scrapy settings for a crawl that `vernacorpus crawl` or `vernacorpus run` starts."""

import os

from scrapy.settings import Settings

from vernacorpus_core.errors import UserError
from vernacorpus_crawler import settings as project_settings

SETTINGS_MODULE_VARIABLE = "SCRAPY_SETTINGS_MODULE"


def get_settings_module() -> str:
    """Return the module that SCRAPY_SETTINGS_MODULE names, or the project's default settings module."""
    return os.environ.get(SETTINGS_MODULE_VARIABLE) or project_settings.__name__


def load_scrapy_settings() -> Settings:
    """Load the settings module. Raise `UserError` unless it extends the project's default settings."""
    module_name = get_settings_module()
    settings = Settings()
    try:
        settings.setmodule(module_name)
    except ImportError as error:
        raise UserError(
            f"{SETTINGS_MODULE_VARIABLE}={module_name} cannot be imported ({error}). Add its directory to PYTHONPATH."
        ) from None
    if not set(project_settings.SPIDER_MODULES) <= set(settings.getlist("SPIDER_MODULES")):
        raise UserError(
            f"{SETTINGS_MODULE_VARIABLE}={module_name} does not extend the crawler's settings. "
            f"Start the module with `from {project_settings.__name__} import *`, or unset the variable."
        )
    return settings
