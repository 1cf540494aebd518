"""--keep: a background process, the keeper, runs commands with a model that stays loaded.

A caller lends the keeper its arguments, environment and streams, and waits for the exit status. It
parses and loads nothing itself. `caller`, `arguments` and `sockets` are all that it imports, so
they do without pathlib, typing, json and dataclasses, each of which costs it a tenth of its time.
"""
