"""What the words beside a value say that it is, in the languages of most receipts.

The patterns are for folded text. A space in one also matches none, since OCR drops spaces.
"""

import re
from enum import Enum, auto
from functools import lru_cache

from vlmhost.fields.folding import fold


class Label(Enum):
    NONE = auto()
    OTHER = auto()  # counts, points and savings
    DISCOUNT = auto()
    CHANGE = auto()
    ROUNDING = auto()
    SUBTOTAL = auto()
    TAX = auto()
    TIP = auto()
    CHARGE = auto()  # for service or delivery
    FINAL = auto()  # a total that says that it is the last
    BALANCE = auto()
    TOTAL = auto()
    AMOUNT = auto()  # which also heads the column of the items
    CASH = auto()
    CARD = auto()
    DATE = auto()
    ISSUED = auto()
    DUE_DATE = auto()
    OTHER_DATE = auto()
    NUMBER = auto()


_TAX = (
    r"(?:<(?:tax(?:es)?|vat|[gshpq]st|[csi]gst|ust|tva|iva|btw|moms|mva|alv|dph|pdv|ptu|kdv|ppn|"
    r"tps|tvq|pvm|afa|igic|ipi|icms)>|mwst|steuer|impuesto|imposta|cukai|pajak|φπα|ндс|税|稅)"
)
_TOTAL = (
    r"(?:[tl][oa0][tl]a[l1i]|"  # and what OCR makes of it
    r"<(?:tot|ttl|tl|sum|summa|suma|celkem|spolu|razem|kokku|viso|i alt)>|"
    r"summe|gesamt|totaal|jumlah|ukupno|skupaj|yhteensa|toplam|osszesen|συνολο|итог|всего|"
    r"合計|合计|总计|總計|總數|总额|總額|합계)"
)
_ROUND = r"(?:roun?d|<rnd>|<adj|rundung|arrondi|redondeo|afrond|avrund|zaokr|pembulatan|bundar)"
_WITH = r"(?:<(?:[il]n[ck]l?|with|after|con|avec|mit|met)>|[il]nclu(?:[cs]ive|ding)|inklusive)"

# The first that matches counts.
_AMOUNTS = {
    Label.OTHER: r"saving|saved|points?>|punkte|ersparnis|<qty[\W\d]*$|<items?(?: s)?\W*$|"
    r"quantity[\W\d]*$",
    Label.CHANGE: r"change|ruckgeld|zuruck|wechselgeld|rendu|monnaie|cambio|<resto>|troco|terug|"
    r"wisselgeld|tillbaka|reszta|vraceno|<baki>|kembali|ρεστα|сдача|釣|找零|找續|找赎",
    Label.FINAL: rf"grand {_TOTAL}|rounded|{_TOTAL}.*{_ROUND}|{_ROUND}.*{_TOTAL}|"
    rf"{_TOTAL}.*(?:{_WITH}|<ttc>|payable|<due>|<paid>)|payable|to pay>|zu zahlen|zahlbetrag|"
    r"endbetrag|endsumme|rechnungs(?:betrag|summe)|gesamtbetrag|a payer|montant ttc|a pagar|"
    r"da pagare|complessivo|te betalen|att betala|a betale|do zaplaty|k uhrade|k platbe|"
    r"za platiti|moketi|fizetendo|πληρωτεο|к оплате|应付|實付|实付|价税合计|ご請求",
    Label.SUBTOTAL: rf"su[bh]\W*{_TOTAL}|<sub>|zwischensumme|sous\W*total|subtotaal|delsumma|"
    rf"mezisoucet|{_TOTAL}.*<ex|<(?:ex|before).*{_TAX}|netto|<ht>|imponib|taxable|小計|小计",
    Label.DISCOUNT: r"<disc|rabat|remise|descuento|desconto|sconto|korting|diskaun|coupon|値引|"
    r"折扣|优惠",
    Label.ROUNDING: _ROUND,
    Label.TIP: r"<tips?>|gratuity|trinkgeld|pourboire|propina|<fooi>|<dricks>",
    Label.TAX: rf"^(?!.*invoice).*{_TAX}",
    Label.CHARGE: r"servi[cz]|<s[er]*vc?>|shipping|delivery|freight|postage|versand|livraison|"
    r"envio",
    Label.BALANCE: r"amount due|amt due|balance|<due>|montant du>|<saldo>|offener betrag",
    Label.CASH: r"<cash>|tender|received|<bar>|bargeld|gegeben|especes|efectivo|entregado|"
    r"contant|dinheiro|kontant|gotowka|hotov|tunai|μετρητα|наличн|現金|现金|預",
    Label.TOTAL: rf"{_TOTAL}|brutto|<nett?>",
    Label.CARD: r"visa|master|amex|american express|maestro|<card>|credit|debit|payment|<paid>|"
    r"karte|girocard|<ec>|zahlung|<cb>|carte>|tarjeta|<kar?ta>|<kort>|<pin(?:nen)?>|paypal",
    Label.AMOUNT: r"<amount>|<amt>|betrag|montant|importe|importo|bedrag|belopp|金额|金額|"
    r"price|preis|<prix>|precio|prijs|<fare>",
}
_DATE = r"(?:date|datum|fecha|<data>|<dato>|tarikh|tanggal|tarih|ημερομηνια|дата|日期|日付)"
_DATES = {
    Label.DUE_DATE: r"<due|pay(?:able|ment)? by|fallig|zahlbar bis|zahlungsziel|echeance|vencim|"
    r"scadenza|verval|forfall|splatnost|termin platnosci|支払期限|到期",
    Label.OTHER_DATE: r"expir|<exp>|valid|until|<till>|before|<bis>|gultig|return|exchange|"
    r"deliver|liefer|leistung|<ship|arriv|depart|anreise|abreise|check\W*(?:in|out)|period|birth|"
    r"since|order date",
    Label.ISSUED: r"(?:invoice|receipt|bill|issue|transaction|rechnungs|beleg|factuur|"
    rf"faktura) {_DATE}|{_DATE}.*(?:issue|factur|fattura|emis)|issued|开票日期|発行日",
    Label.DATE: _DATE,
}
_DOCUMENT = (
    r"(?:invoice|<inv>|receipt|rcpt|<bill|<slip|<check|<chk|document|<doc>|rechnung|beleg|<bon|"
    r"fa[ck]tu+ra?|fattura|fatura|ticket|kvitto|resit|发票|請求書)"
)
_NUMBER = r"(?:no?|nr|num|number|nummer|numero|id|号码|番号)"
_NUMBERS = {Label.NUMBER: rf"{_DOCUMENT}[es]?\W*(?:{_NUMBER}\W*)?$"}


def _compiled(patterns: dict[Label, str]) -> dict[Label, re.Pattern[str]]:
    """< and > stand for the start and the end of a word. A digit may touch it, as in GST6%."""
    syntax = str.maketrans({"<": "(?<![a-z])", ">": "(?![a-z])", " ": r"\W*"})
    return {label: re.compile(pattern.translate(syntax)) for label, pattern in patterns.items()}


_OF_AMOUNTS, _OF_DATES, _OF_NUMBERS = map(_compiled, (_AMOUNTS, _DATES, _NUMBERS))


@lru_cache(maxsize=1024)
def of_amount(text: str) -> Label:
    return _first(_OF_AMOUNTS, text)


def of_date(text: str) -> Label:
    return _first(_OF_DATES, text)


def of_number(text: str) -> Label:
    return _first(_OF_NUMBERS, text)


def _first(patterns: dict[Label, re.Pattern[str]], text: str) -> Label:
    folded = fold(text)
    return next((label for label, each in patterns.items() if each.search(folded)), Label.NONE)
