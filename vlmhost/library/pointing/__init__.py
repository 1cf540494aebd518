"""Finding a thing in a picture, with a model that was trained to point."""
