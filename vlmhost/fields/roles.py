"""What a field is, going by its name: a judgement, or something printed, such as a total."""

import re
from collections.abc import Sequence
from enum import Enum, auto
from functools import lru_cache

from vlmhost.fields.folding import fold


class Role(Enum):
    UNKNOWN = auto()  # on a document it should be printed, and on a photo it need not be
    JUDGEMENT = auto()
    PRINTED = auto()
    SHOP = auto()
    NUMBER = auto()  # of the invoice or the receipt
    DATE = auto()
    DUE_DATE = auto()
    OTHER_DATE = auto()
    TOTAL = auto()
    BALANCE = auto()
    SUBTOTAL = auto()
    TAX = auto()
    TIP = auto()
    DISCOUNT = auto()
    CASH = auto()
    CHANGE = auto()
    OTHER_MONEY = auto()


DATES = {Role.DATE, Role.DUE_DATE, Role.OTHER_DATE}
MONEY = {Role.TOTAL, Role.BALANCE, Role.SUBTOTAL, Role.TAX, Role.TIP, Role.DISCOUNT}
MONEY |= {Role.CASH, Role.CHANGE, Role.OTHER_MONEY}

_OF_IT = "(?:(?:invoice|receipt|bill|document|transaction|purchase|sale|payment|the) )?"
_SUM = "(?: (?:amount|amt|value|price|cost|sum|paid|total))*"
_TAX = "(?:(?:sales )?tax|taxes|vat|gst|mwst|ust|tva|iva|btw)"

# Each must match the whole of a name, in small letters with spaces. The first that does counts.
_NAMES = {
    Role.SHOP: "(?:shop|store|merchant|vendor|seller|supplier|company|business|retailer|issuer|"
    "restaurant|payee|handler|geschaft|lieferant|magasin|fournisseur|tienda|proveedor)(?: ?name)?",
    Role.NUMBER: "(?:invoice|receipt|bill|document|inv) ?(?:number|no|nr|num|id)|rechnungsnummer",
    Role.DUE_DATE: "(?:payment )?due ?(?:date|on|by)|date due|pay by|falligkeit|echeance",
    Role.DATE: f"{_OF_IT}(?:date|datum|fecha)(?: ?time)?|issue date|(?:date )?issued(?: on| at)?|"
    "date of (?:issue|purchase|invoice|sale)|rechnungsdatum",
    Role.BALANCE: "(?:amount|balance) due|due amount|balance",
    Role.SUBTOTAL: f"(?:sub ?total|net|netto|zwischensumme|total (?:net|(?:excl|before) {_TAX}))"
    + _SUM,
    Role.TAX: f"(?:total )?{_TAX}{_SUM}",
    Role.TOTAL: f"{_OF_IT}(?:(?:grand|final|gross) ?)?(?:total|amount|sum|gross){_SUM}"
    f"(?: due| gross| (?:incl|with) {_TAX})?(?: (?:usd|eur|gbp))?|"
    "summe|gesamt(?:betrag)?|betrag|brutto|montant|importe|totale|totaal",
    Role.TIP: f"(?:tip|gratuity){_SUM}",
    Role.DISCOUNT: f"(?:total )?discount{_SUM}",
    Role.CASH: f"(?:cash(?: given| tendered)?|tendered){_SUM}",
    Role.CHANGE: "change (?:amount|due|given)",
    Role.JUDGEMENT: "(?:is|has|number of|num|how) .*|(?:.* )?(?:caption|description|summary|"
    "category|categories|type|kind|class|tags?|keywords?|topics?|genre|style|colou?rs?|mood|tone|"
    "sentiment|language|currency|country|method|reason|reasoning|explanation|thoughts?|answer|"
    "comments?|notes?|purpose|quality|confidence|probability|score|rating|count|index|status|state|"
    "action|translation|alt(?: text)?|objects?|scene|b?box|points?|[xy][12]?|width|height|left|"
    "top|right|bottom)",
    Role.OTHER_DATE: "(?:.* )?(?:date|dob)(?: .*)?",
    Role.OTHER_MONEY: "(?:.* )?(?:price|cost|amount|total|subtotal|fee|fare|charge|deposit|tax)",
    Role.PRINTED: "(?:.* )?(?:address|street|postcode|zip|phone|telephone|fax|e ?mail|website|url|"
    "iban|bic|isbn|sku|number|no|nr|reference|barcode|plate)|.* (?:id|code)|"
    "(?:customer|buyer|client|recipient|sender|cashier|patient|author)(?: name)?",
}
_VAGUE = {"name", "value", "amount", "number", "no", "id"}  # as in vendor.name, the parent says


def role_of(keys: Sequence[str]) -> Role:
    """`keys` lead to the field, from the outermost object."""
    return _role_named(name_of(keys))


@lru_cache(maxsize=1024)
def _role_named(name: str) -> Role:
    return next((role for role, each in _NAMES.items() if re.fullmatch(each, name)), Role.UNKNOWN)


def name_of(keys: Sequence[str]) -> str:
    names = [_words_of(key) for key in keys[-2:]]
    return " ".join(names if names and names[-1] in _VAGUE else names[-1:])


def _words_of(key: str) -> str:
    """dueDate, due_date and Due-Date are all "due date"."""
    apart = re.sub("(?<=[a-z])(?=[A-Z])", " ", key[:200])
    return " ".join(re.findall(r"[^\W_]+", fold(apart)))
