"""Finding a thing in a picture, by its label, or with a model that was trained to point."""
