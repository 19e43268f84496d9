"""The library. It knows nothing of Prefect, DVC, Great Expectations or a project's paths."""
