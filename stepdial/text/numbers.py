"""Numbers as people write them: the one grammar for answers, sheets and guards.

DIGITS, BELOW_HUNDRED and CARDINAL have no groups, so that other patterns can be built from them. NUMBER and SPELLED
match a whole value, with its sign, fraction, power and scale.
"""

import re
from decimal import ROUND_HALF_UP, Context, Decimal
from fractions import Fraction

_SIGNS = "$€£¥₹₩₽₺₪₫฿¢￥"
_CODES = r"USD|EUR|GBP|JPY|CHF|CAD|AUD|INR|CNY|BRL|SEK|NOK|DKK|PLN|Rs\.?|kr\.?|zł"
CURRENCY = rf"(?:[A-Z]{{0,2}}[{_SIGNS}]|(?:{_CODES})(?![a-z]))"
SCALES = {"dozen": 12, "hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-")

_SMALL = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
    seventeen eighteen nineteen""".split()  # noqa: SIM905
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split()  # noqa: SIM905
_WORDS = {word: n for n, word in enumerate(_SMALL)} | {word: 20 + 10 * n for n, word in enumerate(_TENS)}
_SHORT_SCALES = {"k": 10**3, "K": 10**3, "m": 10**6, "M": 10**6, "mn": 10**6, "B": 10**9, "bn": 10**9}
_OTHER_SCALES = {
    word: 10**power
    for power, words in {
        3: "千 mil mille tausend Tausend",
        4: "万 萬 만",
        5: "lakh lakhs",
        6: "百万 Million Millionen millions millón millones milhões milioni miljoen",
        7: "千万 crore crores",
        8: "亿 億 억",
        9: "Milliarde Milliarden milliard milliards",
    }.items()
    for word in words.split()
}
_ALL_SCALES = SCALES | _SHORT_SCALES | _OTHER_SCALES
_OTHER_SCALE = "|".join(sorted(_OTHER_SCALES, key=len, reverse=True))
_PARTS = {"half": 2, "third": 3, "quarter": 4, "fourth": 4, "fifth": 5, "sixth": 6, "eighth": 8, "tenth": 10}
_PART, _LARGE = "|".join(_PARTS), "thousand|million|billion|trillion"

BELOW_HUNDRED = rf"\b(?:(?:{'|'.join(_TENS)})[- ](?:{'|'.join(_SMALL[1:10])})|{'|'.join(_WORDS)})\b"
CARDINAL = (
    rf"(?:{BELOW_HUNDRED}|\b(?=hundred\b|(?:{_LARGE})\b)\w+)(?:[ -](?:hundred|{_LARGE})\b"
    rf"|(?:(?<=hundred)|(?<=thousand)|(?<=illion))(?:[ -]| and (?!\w+ hundred)){BELOW_HUNDRED}){{0,20}}"
)
SPELLED = re.compile(
    rf"\b(?:(?:minus|negative) )?(?:(?:an? )(?=hundred|{_LARGE})|(?!hundred|{_LARGE})){CARDINAL}"
    rf"(?: point(?: (?:{'|'.join(_WORDS)})\b){{1,20}}(?: (?:{_LARGE})\b)?| dozen\b)?"
    rf"(?: and a half\b|[ -](?:{_PART})s?\b)?"
    rf"|\b(?:(?:minus|negative) )?(?:an? (?:dozen(?: and a half)?|{_PART})|half(?! an? ))\b",
    re.IGNORECASE | re.ASCII,
)

# Every run of digits is bounded, so that no text can make the arithmetic slow.
_COMMAS = r"\d{1,3}(?:(?:,\d{3}){1,30}|(?:,\d\d){1,9},\d{3})(?!\d)"
_GAPS = r"\d{1,3}(?:(?:\ \d{3}){1,30}(?!/)|(?:'\d{3}){1,30})(?!\d)"
DIGITS = rf"(?:{_COMMAS}|\d{{1,30}})(?:\.\d{{1,30}})?|(?<![\w.])\.\d{{1,30}}"
NUMBER = re.compile(
    rf"""(?=[-+.\d{_SIGNS}A-Zkmnz])(?<![\w.^√])
    (?P<sign>(?<![)%])[-+]|minus\ |negative\ )?(?P<currency>{CURRENCY}\ ?(?P<late_sign>-)?)?
    (?:(?:(?P<whole>\d{{1,30}})(?:\ {{1,2}}|\ and\ ))?(?P<top>\d{{1,30}})/(?P<bottom>-?\d{{1,30}})(?![.,]?\d|/)
      |(?P<digits>(?:(?!0)(?:{_COMMAS}|{_GAPS})|\d{{1,200}})(?:\.\d{{1,200}}|\.(?=\(\d))?|\.\d{{1,200}})(?!\d)
       (?:\((?P<cycle>(?<=\.\()\d{{1,20}}|(?<=\.\d\()\d{{1,20}}|(?<=\.\d\d\()\d{{1,20}})\)
         |(?P<dots>\.\.\.|\ repeating|\ recurring)
         |(?:[eE]|\ ?[x×*]\ ?10(?:\^|(?=[⁰¹²³⁴⁵⁶⁷⁸⁹⁻])))(?P<power>[-+]?\d{{1,3}}(?!\d)|⁻?[⁰¹²³⁴⁵⁶⁷⁸⁹]{{1,3}}))?)
    # With no currency, 5m is a length and 0.5M a concentration.
    (?P<scale>(?:\ (?:hundred|{_LARGE})|[kKB]|\ ?[mb]n|(?(currency)[mM]|(?<!\b0\.\d)(?<!\b0\.\d\d)M))\b
    # 千克 is a kilogram, and 3万5千 is more than its first part.
      |\ ?(?:{_OTHER_SCALE})(?![a-zà-ÿ\d克米瓦卡焦]))?""",
    re.VERBOSE | re.ASCII,
)
# These can be read only with a decimal comma. 1,200 and 1.200 can be read either way, and 1,2,3 is a list.
_CONTINENTAL = re.compile(
    r"(?=\d)(?<![\d,.])(?:\d{1,3}(?:\.\d{3}){1,9},\d{1,30}|[1-9]\d{0,2}(?:\.\d{3}){2,9}|(?:0|\d{4,30}),\d{1,30}"
    r"|\d{1,3},(?:\d\d?|\d{4,30}))(?!\d|[,.]\d)"
)
_OTHER_MARKS = str.maketrans(".,", ",.")
_CYCLE = re.compile(r"(\d{1,6}?)\1+$")
_CANONICAL = re.compile(r"0|-?[1-9][0-9]{0,199}")
_EXACT = Context(prec=1500, rounding=ROUND_HALF_UP)
_PLACES = 16


def number_at(text: str, position: int = 0) -> re.Match[str] | None:
    return NUMBER.match(text, position) or SPELLED.match(text, position)


def value_of(numeral: str) -> Fraction:
    """The value of a match of DIGITS or CARDINAL."""
    return _in_words(numeral.lower()) if numeral[0].isalpha() else Fraction(numeral.replace(",", ""))


def canonical_form(match: re.Match[str]) -> str | None:
    """A match of NUMBER or SPELLED in plain digits; None for a division by zero."""
    if _CANONICAL.fullmatch(match[0]):
        return match[0]
    if match.re is SPELLED:
        return _in_digits(value_of(match[0]))
    if match["top"]:
        if not int(match["bottom"]):
            return None
        value = int(match["whole"] or 0) + Fraction(int(match["top"]), int(match["bottom"]))
    else:
        value = _decimal(match)
    negative, scale = (match["sign"] or "+") != "+" or match["late_sign"], (match["scale"] or "").strip()
    return _in_digits((-value if negative else value) * _ALL_SCALES.get(scale, 1))


def with_marks_swapped(digits: str) -> str:
    """The digits with points and commas swapped: 1.200,5 becomes 1,200.5."""
    return digits.translate(_OTHER_MARKS)


def with_decimal_points(text: str) -> str:
    """`text` with 7.5 for 7,5. A number that can be read with a decimal point stays as it is."""
    if "," not in text and text.count(".") < 2:
        return text
    return _CONTINENTAL.sub(lambda number: with_marks_swapped(number[0]), text)


def spelled(number: int) -> str:
    """A number from 0 to 99 in words."""
    tens, units = divmod(number, 10)
    return _SMALL[number] if number < 20 else _TENS[tens - 2] + (f"-{_SMALL[units]}" if units else "")


def _in_digits(value: Fraction) -> str:
    """The value in digits, with no trailing zeros. A decimal that never ends is rounded after 16 digits."""
    if value.denominator == 1:
        return str(value.numerator)
    exact = _EXACT.divide(value.numerator, value.denominator)
    if pow(10, value.denominator.bit_length(), value.denominator):
        exact = exact.quantize(Decimal(1).scaleb(min(exact.adjusted() + 1, 0) - _PLACES), context=_EXACT)
    return f"{exact.normalize(_EXACT):f}"


def _decimal(match: re.Match[str]) -> Fraction:
    whole, _, decimals = match["digits"].replace(",", "").replace(" ", "").replace("'", "").partition(".")
    value, cycle = Fraction(int(whole + decimals), 10 ** len(decimals)), match["cycle"]
    if match["dots"] and decimals:
        repeated = _CYCLE.search(decimals)
        cycle = repeated[1] if repeated else None if match["dots"] == "..." else decimals
    if cycle:
        value += Fraction(int(cycle), (10 ** len(cycle) - 1) * 10 ** len(decimals))
    return value * Fraction(10) ** int(match["power"].translate(SUPERSCRIPTS)) if match["power"] else value


def _in_words(words: str) -> Fraction:
    words, and_a_half, _ = words.partition(" and a half")
    words, _, decimals = words.replace("-", " ").partition(" point ")
    total, group = Fraction(0), Fraction(words.partition(" ")[0] in SCALES)  # "hundred" alone is one hundred
    for word in words.split():
        if word in _WORDS or word in ("a", "an"):
            group += _WORDS.get(word, 1)
        elif word in ("dozen", "hundred"):
            group *= SCALES[word]
        elif word in SCALES:
            total, group = total + group * SCALES[word], Fraction(0)
        elif word.removesuffix("s") in _PARTS:
            group = (group or Fraction(1)) / _PARTS[word.removesuffix("s")]
    total += group + Fraction(bool(and_a_half), 2)
    if decimals:
        total += Fraction("0." + "".join(str(_WORDS[word]) for word in decimals.split() if word in _WORDS))
        total *= SCALES.get(decimals.split()[-1], 1)
    return -total if words.startswith(("minus", "negative")) else total
