"""`vlmhost serve`: the chat completions API of OpenAI, answered by one model."""
