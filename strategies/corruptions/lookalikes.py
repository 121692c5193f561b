"""Other numbers of the same form and size: $2.50 may become $3.70, 400 may become 600, and "eight" "five"."""

from fractions import Fraction
from math import gcd

from stepdial.text.numbers import spelled
from strategies.corruptions.change import Chance

_DRAWS = 40


def lookalikes(value: Fraction, chance: Chance) -> list[Fraction]:
    """Values with as many digits, decimal places and trailing zeros. Those within a factor of two come first."""
    digits, scale = _significant(value)
    if digits < 100:
        # Never a plain 1, which would leave "1 apples".
        pool = list(range(10, 100) if digits >= 10 else range(2 if scale == 1 else 1, 10))
    else:
        least = 10 ** (len(str(digits)) - 1)
        low, high = max(least, digits // 2), min(10 * least, digits * 2)
        pool = [low + chance.below(high - low) for _ in range(_DRAWS)]
    others = chance.shuffled(each for each in dict.fromkeys(pool) if each != digits and each % 10)
    return [each * scale for each in sorted(others, key=lambda each: not digits <= 2 * each <= 4 * digits)]


def fraction_lookalikes(top: int, bottom: int, chance: Chance) -> list[tuple[int, int]]:
    """Fractions in lowest terms with as many digits above and below. One that is under 1 stays under 1."""
    tops, bottoms = ([n, *map(int, lookalikes(Fraction(n), chance)[:8])] for n in (top, bottom))
    pairs = [(a, b) for a in tops for b in bottoms if a * bottom != b * top and a and b > 1]

    def unlikeness(pair: tuple[int, int]) -> tuple[bool, ...]:
        a, b = pair
        near = top * b <= 2 * a * bottom <= 4 * top * b
        return (a < b) != (top < bottom), gcd(a, b) > 1, (a == 1) != (top == 1), not near

    return sorted(chance.shuffled(pairs), key=unlikeness)


def written_like(original: str, value: Fraction) -> str:
    """The value as the original is written: in words, or with its commas, decimal places and leading zeros."""
    if original[0].isalpha():
        return cased_like(original, spelled(int(value)))
    whole, point, decimals = original.partition(".")
    units, rest = divmod(int(value * 10 ** len(decimals)), 10 ** len(decimals))
    front = f"{units:,}" if "," in whole else str(units).zfill(len(whole)) if whole or units else ""
    return f"{front}.{rest:0{len(decimals)}}" if point else front


def cased_like(original: str, text: str) -> str:
    if original.isupper() and len(original) > 1:
        return text.upper()
    return text[0].upper() + text[1:] if original[0].isupper() else text


def _significant(value: Fraction) -> tuple[int, Fraction]:
    """The value's significant digits and their scale: 2.5 is (25, 1/10), and 400 is (4, 100)."""
    scale = Fraction(1)
    while (value / scale).denominator != 1:
        scale /= 10
    while value and (value / scale) % 10 == 0:
        scale *= 10
    return int(value / scale), scale
