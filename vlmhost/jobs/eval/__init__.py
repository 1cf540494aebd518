"""`vlmhost eval`: how often a model is right about pictures whose answers are known."""
