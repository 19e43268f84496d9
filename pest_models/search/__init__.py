"""TPSAO and the optimisers it is compared with."""
