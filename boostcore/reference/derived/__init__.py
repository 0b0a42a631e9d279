"""The loops that work out derived features, and those that choose and learn them. Each module is named as its twin."""
