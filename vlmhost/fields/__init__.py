"""The values of a schema's answer, read as printed, converted, and found on the page."""
