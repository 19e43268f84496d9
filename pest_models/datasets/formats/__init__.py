"""One module for each way of labelling photos, and what they share."""
