"""One adapter for each format that is written; each has ``write(path, image, progress)``."""
