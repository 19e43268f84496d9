"""AMWNet, the leaf disease classifier (Plants 13(11):1581)."""
