"""The tree learner: gradients in, tree out."""
