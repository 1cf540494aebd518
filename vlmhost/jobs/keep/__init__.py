"""--keep: a background process, the keeper, runs commands with a model that stays loaded.

A caller lends the keeper its arguments, environment and streams, and waits for the exit status. It
parses and loads nothing itself. So `caller`, `client` and all that they import do without pathlib,
typing, json and dataclasses, each of which would cost it a tenth of its time.
"""
