"""The immutable `Model`, its predictors and its file. Nothing here knows how a model is trained."""
