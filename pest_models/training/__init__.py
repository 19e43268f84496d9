"""The one training loop, and what both models need around it."""
