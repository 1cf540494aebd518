"""The text of a PDF's page, believed where its pixels agree."""
