"""`recipe: interleaved`: documents that keep their images in reading order."""
