"""The models that have an alias, from every family."""

from vlmhost.families import in_listed_order

ALIASES = {name: alias for family in in_listed_order() for name, alias in family.aliases.items()}
