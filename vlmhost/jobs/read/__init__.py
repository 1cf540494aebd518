"""`vlmhost read`: a document or a screenshot to Markdown, HTML or JSON, by way of DocTags."""
