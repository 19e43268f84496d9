"""TD-Det, the aphid detector (doi:10.3390/insects13060501)."""
