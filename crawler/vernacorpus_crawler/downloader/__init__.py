"""Sends requests with a locale's identity, subject to the address guard, the site files and the throttle."""
