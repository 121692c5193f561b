"""Numbers as people write them, their canonical form, and when two are the same."""

from __future__ import annotations

import re
from decimal import ROUND_HALF_UP, Context, Decimal
from fractions import Fraction

from stepdial.answers.markup import plain

CURRENCY = r"(?:(?:US|[ACR])?\$|[€£¥₹₩₽¢]|(?:Rs\.?|USD|EUR|GBP|INR)(?![a-z]))"
_SMALL = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORDS = {
    **{word: value for value, word in enumerate(f"{_SMALL} seventeen eighteen nineteen".split())},
    **{word: 20 + 10 * place for place, word in enumerate(_TENS.split())},
}
_SCALES = {"dozen": 12, "hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
_PARTS = {"half": 2, "third": 3, "quarter": 4, "fourth": 4, "fifth": 5, "sixth": 6, "eighth": 8, "tenth": 10}
_WORD, _SCALE, _PART = ("|".join(words) for words in (_WORDS, _SCALES, _PARTS))
_SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-")

# Every run of digits is bounded, so that no reply can make the arithmetic slow.
_GROUPED = r"[1-9]\d{0,2}(?:(?:,\d{3}){1,30}|(?:,\d\d){1,9},\d{3}|(?:\ \d{3}){1,30}(?!/)|(?:'\d{3}){1,30})(?!\d)"
NUMBER = re.compile(
    rf"""(?=[-+.\d$€£¥₹₩₽¢ACEGIRUmn])(?<![\w.^√])
    (?P<sign>(?<![)%])[-+]|minus\ |negative\ )?(?:{CURRENCY}\ ?(?P<late_sign>-)?)?
    (?:(?:(?P<whole>\d{{1,30}})(?:\ {{1,2}}|\ and\ ))?(?P<top>\d{{1,30}})/(?P<bottom>-?\d{{1,30}})(?![.,]?\d|/)
      |(?P<digits>(?:{_GROUPED}|\d{{1,200}})(?:\.\d{{1,200}}|\.(?=\(\d))?|\.\d{{1,200}})(?!\d)
       (?:\((?P<cycle>(?<=\.\()\d{{1,20}}|(?<=\.\d\()\d{{1,20}}|(?<=\.\d\d\()\d{{1,20}})\)
         |(?P<dots>\.\.\.|\ repeating|\ recurring)
         |(?:[eE]|\ ?[x×*]\ ?10(?:\^|(?=[⁰¹²³⁴⁵⁶⁷⁸⁹⁻])))(?P<power>[-+]?\d{{1,3}}(?!\d)|⁻?[⁰¹²³⁴⁵⁶⁷⁸⁹]{{1,3}}))?)
    (?:\ (?P<scale>hundred|thousand|million|billion|trillion)\b)?""",
    re.VERBOSE | re.ASCII,
)
SPELLED = re.compile(
    rf"\b(?:(?:minus|negative) )?(?:{_WORD}|an?(?= (?:{_SCALE}|{_PART})\b)|half(?! an? ))\b"
    rf"(?:(?:[ -]|(?<=[dn]) and )(?:{_WORD}|{_SCALE})\b| point(?= (?:{_WORD})\b)){{0,20}}"
    rf"(?: and a half\b|[ -](?:{_PART})s?\b)?",
    re.IGNORECASE | re.ASCII,
)
_UNIT_SIGN = re.compile(rf" ?(?:%|percent|{CURRENCY})?")
_CYCLE = re.compile(r"(\d{1,6}?)\1+$")
_CANONICAL = re.compile(r"0|-?[1-9][0-9]{0,199}")
_EXACT = Context(prec=1500, rounding=ROUND_HALF_UP)
_PLACES = 16


def number_of(label: str) -> str | None:
    """The canonical form of a label that is one number and nothing else."""
    if _CANONICAL.fullmatch(label):
        return label
    text = plain(label).strip().replace("- ", "-")
    match = number_at(text)
    return value_of(match) if match and _UNIT_SIGN.fullmatch(text[match.end() :].removesuffix(".")) else None


def number_at(text: str, position: int = 0) -> re.Match[str] | None:
    return NUMBER.match(text, position) or SPELLED.match(text, position)


def value_of(match: re.Match[str]) -> str | None:
    """The canonical form of a match of NUMBER or SPELLED; None for a division by zero."""
    if _CANONICAL.fullmatch(match[0]):
        return match[0]
    if match.re is SPELLED:
        return written(_spelled(match[0].lower()))
    if match["top"]:
        if not int(match["bottom"]):
            return None
        value = int(match["whole"] or 0) + Fraction(int(match["top"]), int(match["bottom"]))
    else:
        value = _decimal(match)
    negative = (match["sign"] or "+") != "+" or match["late_sign"]
    return written((-value if negative else value) * _SCALES.get(match["scale"], 1))


def written(value: Fraction) -> str:
    """Plain digits with no trailing zeros. A decimal that never ends is rounded after 16 digits."""
    if value.denominator == 1:
        return str(value.numerator)
    exact = _EXACT.divide(value.numerator, value.denominator)
    if pow(10, value.denominator.bit_length(), value.denominator):
        exact = exact.quantize(Decimal(1).scaleb(min(exact.adjusted() + 1, 0) - _PLACES), context=_EXACT)
    return f"{exact.normalize(_EXACT):f}"


def same_number(first: str, second: str) -> bool:
    """Whether two canonical numbers are equal, or one is a long decimal and the other is its rounding."""
    if first == second:
        return True
    short, long = sorted((first, second), key=_places)
    if _places(long) < 6 or len(long.replace(".", "").lstrip("-0")) < 6:
        return False
    gap, places = abs(Fraction(short) - Fraction(long)), max(_places(short), 2)
    if gap <= min(abs(Fraction(long)) / 10**12, Fraction(1, 10**6)):  # the noise of binary floating point
        return True
    return "." in short and abs(Fraction(short)) * 10**places >= 10 and gap * 2 * 10**places <= 1


def _places(number: str) -> int:
    return len(number.partition(".")[2])


def _decimal(match: re.Match[str]) -> Fraction:
    whole, _, decimals = match["digits"].replace(",", "").replace(" ", "").replace("'", "").partition(".")
    value, cycle = Fraction(int(whole + decimals), 10 ** len(decimals)), match["cycle"]
    if match["dots"] and decimals:
        repeated = _CYCLE.search(decimals)
        cycle = repeated[1] if repeated else None if match["dots"] == "..." else decimals
    if cycle:
        value += Fraction(int(cycle), (10 ** len(cycle) - 1) * 10 ** len(decimals))
    return value * Fraction(10) ** int(match["power"].translate(_SUPERSCRIPTS)) if match["power"] else value


def _spelled(words: str) -> Fraction:
    words, and_a_half, _ = words.partition(" and a half")
    words, _, decimals = words.replace("-", " ").partition(" point ")
    total = group = Fraction(0)
    for word in words.split():
        if word in _WORDS or word in ("a", "an"):
            group += _WORDS.get(word, 1)
        elif word in ("dozen", "hundred"):
            group *= _SCALES[word]
        elif word in _SCALES:
            total, group = total + group * _SCALES[word], Fraction(0)
        elif word.removesuffix("s") in _PARTS:
            group = (group or Fraction(1)) / _PARTS[word.removesuffix("s")]
    total += group + Fraction(bool(and_a_half), 2)
    if decimals:
        total += Fraction("0." + "".join(str(_WORDS[word]) for word in decimals.split() if word in _WORDS))
        total *= _SCALES.get(decimals.split()[-1], 1)
    return -total if words.startswith(("minus", "negative")) else total
