"""Studies, which solve or test a model many times."""
