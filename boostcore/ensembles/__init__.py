"""The round loop, its callbacks, and the ensembles that it builds."""
