"""Model folders and prediction. On a CPU nothing here imports torch."""
