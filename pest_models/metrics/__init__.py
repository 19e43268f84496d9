"""Scores for detections, counts and diagnoses."""
