"""What every family shares: solving, checking, results, files and maps."""
