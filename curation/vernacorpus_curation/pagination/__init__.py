"""Joins the pages of a paged article or thread into one document."""
