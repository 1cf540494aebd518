"""`vlmhost mcp`: a phone's screen as tools of the Model Context Protocol."""
