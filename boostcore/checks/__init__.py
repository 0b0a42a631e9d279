"""Parameter declarations, validators, and the wording of errors."""
