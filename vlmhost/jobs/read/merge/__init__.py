"""One page: the characters of its text layer, in the structure that the model saw."""
