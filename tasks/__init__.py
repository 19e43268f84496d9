"""One module for each DVC stage: settings and paths in, files out."""
