"""Write word_problems.csv: `python examples/make_word_problems.py [PATH]`.

The templates are model-written. In each, the first line or lines are the question and every line that starts
with ">" is one step. `{n=2..9}` draws a number, `{n=20..90/5}` draws it in fives, `{w=red|blue}` draws a word, and
`{n}` repeats one. `[x = n * 2]` is computed and written out as "4 * 2 = 8"; the last one is the answer. A draw is
kept only if every result is a whole number above 1, so the wording needs no singulars, remainders or debts.
"""

import csv
import random
import re
import sys
from fractions import Fraction
from pathlib import Path

PER_TEMPLATE = 13
WOMEN = "Amara Bianca Dalia Esme Freya Hana Ines Keiko Leila Maya Nina Paloma Rhea Sana Uma Vera Yara Zora"
MEN = "Anton Bashir Cyrus Dario Emeka Gustav Hiro Ivan Jonah Kiran Lars Mateo Nikhil Owen Rafael Samir Theo Wes"

TEMPLATES = """
{A} buys {n=3..9} {w=notebooks|paintbrushes|plant pots|dish towels} at ${p=3..12} each and {m=2..6}
{v=folders|candles|mugs} at ${q=2..9} each. {He} pays with ${c=50..150/50}. How many dollars does {he} get back?
> The {w} cost [x = n * p] dollars.
> The {v} cost [y = m * q] dollars.
> Together they cost [z = x + y] dollars.
> {A} gets back [r = c - z] dollars.

A {w=jacket|bicycle|desk|guitar} costs ${p=80..400/20}. In a sale it is {d=10..40/5}% off, and delivery adds
${f=6..25}. How many dollars does it cost with delivery during the sale?
> The discount is [x = p * d / 100] dollars.
> The sale price is [y = p - x] dollars.
> With delivery it costs [r = y + f] dollars.

{A} earns ${p=12..28/2} an hour for the first {h=30..40/5} hours of a week, and double that for each further hour.
How many dollars does {he} earn in a week of {t=37..49} hours?
> The first {h} hours pay [x = h * p] dollars.
> {A} works [y = t - h] further hours.
> Those hours pay [z = y * p * 2] dollars.
> In all {he} earns [r = x + z] dollars.

{A} has {n=12..60} {w=postcards|marbles|fossils|badges}. {B} has {k=2..5} times as many as {A}, and {C} has {d=5..30}
fewer than {B}. How many do the three have together?
> {B} has [x = n * k] {w}.
> {C} has [y = x - d] {w}.
> Together they have [r = n + x + y] {w}.

In {y=3..9} years, {A}'s {w=uncle|neighbour|teacher|coach} will be {k=2..4} times as old as {A} will be then.
{A} is {a=9..16} now. How old is the {w} now?
> In {y} years {A} will be [x = a + y] years old.
> The {w} will then be [z = x * k] years old.
> So the {w} is now [r = z - y] years old.

A {w=tank|cistern|pond} holds {c=300..900/50} litres and already has {s=40..200/10} litres in it. A hose adds
{i=12..35} litres a minute while a leak loses {o=2..9} litres a minute. How many minutes will it take to fill?
> The {w} needs [x = c - s] more litres.
> Each minute it gains [y = i - o] litres.
> Filling it takes [r = x / y] minutes.

A {w=van|bus|lorry} travels for {h=2..4} hours at {v=50..70/5} km/h. The whole trip is {d=340..430/10} km. At how many
km/h must it go to cover the rest in {t=3..4} hours?
> So far it has covered [x = h * v] km.
> The rest of the trip is [y = d - x] km.
> It must go at [r = y / t] km/h.

{A} scored {a=68..88}, {b=68..88} and {c=68..88} on three {w=spelling|history|chemistry} tests. What must {he} score on
the fourth to have an average of {m=70..76}?
> An average of {m} over four tests needs [x = m * 4] points.
> {A} has [y = a + b + c] points so far.
> The fourth score must be [r = x - y] points.

A bakery bakes {t=5..14} trays of {n=12..24/2} {w=rolls|scones|pretzels}. It throws away {b=4..20} burnt ones and sells
the rest in bags of {g=3..8} for ${p=3..9} a bag. How many dollars does it take in?
> The bakery bakes [x = t * n] {w}.
> That leaves [y = x - b] {w} to sell.
> They fill [z = y / g] bags.
> The bags bring in [r = z * p] dollars.

A {w=novel|biography|travel book} has {p=180..480/12} pages. {A} reads a quarter of it on Monday and a third of what
remains on Tuesday. How many pages are still unread?
> On Monday {A} reads [x = p / 4] pages.
> That leaves [y = p - x] pages.
> On Tuesday {he} reads [z = y / 3] pages.
> So [r = y - z] pages are still unread.

A rectangular {w=paddock|garden|playground} is {l=14..45} m long and {d=3..9} m less wide than it is long. Fencing
costs ${p=4..15} a metre. How many dollars does it cost to fence all four sides?
> The width is [x = l - d] m.
> The perimeter is [y = 2 * (l + x)] m.
> The fence costs [r = y * p] dollars.

A taxi charges ${b=3..8} to start and ${k=2..4} for each kilometre. {A} paid ${t=25..80}, which included a
${p=2..7} tip. How many kilometres was the ride?
> Without the tip the fare was [x = t - p] dollars.
> The distance accounts for [y = x - b] dollars.
> The ride was [r = y / k] kilometres.

A {w=school|college|summer camp} has {n=200..900/20} students, and {p=20..65/5}% of them take music. Of those,
{q=10..75/5}% play the {v=piano|violin|drums}. How many music students do not play the {v}?
> There are [x = n * p / 100] music students.
> Of those, [y = x * q / 100] play the {v}.
> So [r = x - y] music students do not.

{A} and {B} share {t=60..360/4} {w=stickers|seeds|tokens} in the ratio {a=2..4}:{b=5..9}. How many more does {B} get
than {A}?
> There are [x = a + b] equal parts.
> One part is [y = t / x] {w}.
> {B} gets [r = (b - a) * y] more {w} than {A}.

{A} wants a {w=telescope|kayak|camera} that costs ${c=240..700/10}. {He} has ${s=30..150/5}, and each week {he} earns
${e=35..80/5} and spends ${o=10..30/5}. After how many weeks can {he} buy it?
> {A} still needs [x = c - s] dollars.
> Each week {he} saves [y = e - o] dollars.
> It takes [r = x / y] weeks.

A farm has {c=8..35} {w=hens|geese|ducks} and some {v=goats|sheep|pigs}. The animals have {l=80..220/2} legs in all.
How many {v} are there?
> The {w} have [x = c * 2] legs.
> The {v} have the other [y = l - x] legs.
> So there are [r = y / 4] {v}.

A {w=museum|zoo|theatre} charges ${a=11..24} for an adult and ${c=4..9} for a child. A group with {n=3..9} adults paid
${t=100..280}. How many children were in the group?
> The adults paid [x = n * a] dollars.
> The children paid [y = t - x] dollars.
> There were [r = y / c] children.

{n=2..6} identical {w=printers|copiers} print {p=120..600/12} pages in {t=2..6} minutes. How many pages do {m=7..9} of
them print in {u=7..15} minutes?
> Together they print [x = p / t] pages a minute.
> One of them prints [y = x / n] pages a minute.
> So {m} of them print [z = y * m] pages a minute.
> In {u} minutes they print [r = z * u] pages.

{A} spent half of {his} money on {w=boots|a concert ticket|a train pass}, then ${l=7..19} on lunch and ${b=3..9} on a
magazine. {He} has ${e=11..48} left. How many dollars did {he} start with?
> Before lunch and the magazine {he} had [x = e + l + b] dollars.
> That was half of {his} money, so {he} started with [r = x * 2] dollars.

A trader buys {n=30..90/5} {w=melons|pumpkins|pineapples} at ${c=2..4} each. {s=3..12} of them spoil, and the rest sell
for ${p=5..9} each. How many dollars of profit does the trader make?
> The trader pays [x = n * c] dollars.
> There are [y = n - s] {w} to sell.
> They bring in [z = y * p] dollars.
> The profit is [r = z - x] dollars.

{A} practises the {w=cello|flute|trumpet} for {a=20..60/5} minutes on each weekday and {b=45..120/5} minutes on each day
of the weekend. How many hours does {he} practise in {k=2..8} weeks?
> The weekdays of one week give [x = a * 5] minutes.
> The weekend gives [y = b * 2] minutes.
> In {k} weeks that is [z = (x + y) * k] minutes.
> That is [r = z / 60] hours.

A hall has {n=12..28} rows of {s=14..30} seats. For a {w=lecture|recital|film}, {f=3..9} rows are closed and {e=11..45}
of the other seats stay empty. How many seats are taken?
> There are [x = n - f] open rows.
> They have [y = x * s] seats.
> So [r = y - e] seats are taken.

Two {w=crates|suitcases|sacks} weigh {t=41..99} kg together. One is {d=3..19} kg heavier than the other. How many
kilograms does the heavier one weigh?
> Without the difference they would weigh [x = t - d] kg.
> The lighter one weighs [y = x / 2] kg.
> The heavier one weighs [r = y + d] kg.

A {w=gym|pool|climbing wall} charges ${v=7..15} a visit. Members pay ${m=20..45/5} a month and ${u=2..5} a visit. How
many dollars does a member save in a month with {n=9..20} visits?
> Without membership the visits cost [x = n * v] dollars.
> A member pays [y = m + n * u] dollars.
> The member saves [r = x - y] dollars.

A recipe for {s=4..8/2} people uses {g=120..480/20} g of {w=rice|lentils|flour}. {A} is cooking for {n=9..22} people and
has {h=150..600/50} g. How many more grams does {he} need?
> One person needs [x = g / s] g.
> All {n} people need [y = x * n] g.
> {A} needs [r = y - h] g more.

A quiz has {n=20..40/5} questions. A right answer earns {p=3..6} points and a wrong one loses {q=2..3}. {A} answers all
of them and gets {w=3..9} wrong. What is {his} score?
> {A} gets [x = n - w] questions right.
> They earn [y = x * p] points.
> The wrong answers lose [z = w * q] points.
> {His} score is [r = y - z] points.

Two {w=trains|cars|coaches} start {d=300..900/10} km apart and head towards each other at {a=45..95/5} km/h and
{b=40..90/5} km/h. How many kilometres apart are they after {t=2..3} hours?
> Each hour the gap shrinks by [x = a + b] km.
> In {t} hours it shrinks by [y = x * t] km.
> They are then [r = d - y] km apart.

A {w=kitchen|porch|studio} floor is {l=4..9} m by {b=3..7} m. Each square metre takes {k=4..16/4} tiles, and tiles come
in boxes of {n=6..24/2} at ${p=15..40} a box. How many dollars do the tiles cost?
> The floor covers [x = l * b] square metres.
> It takes [y = x * k] tiles.
> That is [z = y / n] boxes.
> They cost [r = z * p] dollars.

A {w=tram|train|ferry} leaves with {n=48..150/6} passengers. At the first stop a third of them get off and {a=7..29} get
on. At the second stop {b=9..31} get off. How many passengers are on board now?
> At the first stop [x = n / 3] passengers get off.
> It leaves that stop with [y = n - x + a] passengers.
> After the second stop there are [r = y - b] passengers.

{A} and {f=2..7} friends have a meal that costs ${c=80..260/10}. They add a {t=10..20/5}% tip and split the total
equally. How many dollars does each person pay?
> The tip is [x = c * t / 100] dollars.
> The total is [y = c + x] dollars.
> Counting {A}, there are [z = f + 1] people.
> Each pays [r = y / z] dollars.

A {w=ribbon|rope|cable} is {m=4..12} metres long. {A} cuts off {n=3..8} pieces of {c=25..65/5} cm each and cuts the rest
into {k=3..9} equal pieces. How many centimetres long is each of those?
> The {w} is [x = m * 100] cm long.
> The first pieces use [y = n * c] cm.
> That leaves [z = x - y] cm.
> Each equal piece is [r = z / k] cm long.

A library has {a=140..480} {w=novels|atlases|cookbooks}, {o=30..90} magazines and {b=60..130} comics. It lends out
{c=25..95} {w} and {d=12..45} comics. How many {w} and comics are still there?
> There are [x = a - c] {w} left.
> There are [y = b - d] comics left.
> Together that is [r = x + y] {w} and comics.

A {w=town|village|suburb} had {n=1000..8000/200} residents. Its population grew by {p=10..30/5}% in one decade and fell
by {q=5..20/5}% in the next. How many residents did it have then?
> It first gained [x = n * p / 100] residents.
> That made [y = n + x] residents.
> It then lost [z = y * q / 100] residents.
> It ended with [r = y - z] residents.

{A} has {q=8..36/4} quarters and {d=10..45/5} dimes. {He} spends {s=85..245/5} cents on {w=a pen|an apple|a stamp}. How
many cents does {he} have left?
> The quarters are worth [x = q * 25] cents.
> The dimes are worth [y = d * 10] cents.
> {A} has [r = x + y - s] cents left.

A {w=laptop|sofa|piano} costs ${c=600..1800/50} in cash. On a payment plan it costs ${d=100..400/50} down and
${m=45..160/5} a month for {n=6..18/6} months. How many more dollars does the plan cost?
> The monthly payments come to [x = m * n] dollars.
> The plan costs [y = x + d] dollars in all.
> That is [r = y - c] dollars more than cash.

{A} has {t=40..130} {w=shells|coins|cards}, which is {d=3..16} more than {k=2..6} times as many as {B} has. How many
does {B} have?
> Without the extra {d}, {A} would have [x = t - d] {w}.
> So {B} has [r = x / k] {w}.

A car uses {l=5..9} litres of fuel for every 100 km. {A} drives to a {w=lake|wedding|conference} {d=150..650/50} km away
and back again. Fuel costs ${p=2..3} a litre. How many dollars does the fuel cost?
> The round trip is [x = d * 2] km.
> It uses [y = x / 100 * l] litres.
> The fuel costs [r = y * p] dollars.

{A} runs {a=4..14} laps on Monday. On each later day {he} runs {d=2..5} more laps than the day before. A lap is
{m=200..400/50} m. How many metres does {he} run from Monday to Wednesday?
> On Tuesday {he} runs [x = a + d] laps.
> On Wednesday {he} runs [y = x + d] laps.
> That makes [z = a + x + y] laps.
> They come to [r = z * m] metres.

In a club of {n=40..75} people, {a=18..34} play {w=chess|tennis|squash}, {b=16..30} play {v=golf|hockey|cricket}, and
{c=4..13} play both. How many play neither?
> Counting each person once, [x = a + b - c] people play at least one.
> So [r = n - x] people play neither.

{n=4..12} {w=painters|gardeners|roofers} can finish a job in {d=10..24} days. After {e=2..7} days, {m=2..6} more join
them and work at the same pace. How many more days does the job take?
> The first crew would need [x = d - e] more days.
> That is [y = x * n] days of work for one person.
> The crew now has [z = n + m] people.
> They need [r = y / z] more days.

A {w=shop|stall|market} sells {v=socks|soaps|batteries} at ${p=3..6} each or ${b=8..20} for a pack of {k=4..6}. {A}
needs {n=12..48}. How many dollars does {he} save by buying packs?
> Singly they would cost [x = n * p] dollars.
> {A} needs [y = n / k] packs.
> The packs cost [z = y * b] dollars.
> {He} saves [r = x - z] dollars.

A jar with {n=12..30} equal {w=bolts|sweets|beads} in it weighs {t=300..700/5} g. The empty jar weighs {j=120..250/10}
g. How many grams does the jar weigh with {m=31..55} {w} in it?
> The {n} {w} weigh [x = t - j] g.
> Each weighs [y = x / n] g.
> With {m} of them the jar weighs [r = j + m * y] g.

{A}'s phone plan costs ${b=15..35} a month and includes {g=4..10} GB. Each further GB costs ${p=3..8}. {He} uses
{u=9..19} GB every month. How many dollars does {he} pay in a year?
> Each month {he} uses [x = u - g] further GB.
> A month costs [y = b + x * p] dollars.
> A year costs [r = y * 12] dollars.

Posts stand every {g=2..6} m along one side of a straight {l=36..150/6} m {w=path|pier|driveway}, with one at each end.
Each post needs {k=3..8} screws. How many screws are needed?
> There are [x = l / g] gaps between posts.
> So there are [y = x + 1] posts.
> They need [r = y * k] screws.

An orchard has {n=14..40} {w=pear|plum|peach} trees, and each gives {k=20..60/5} kg of fruit. The farmer keeps one fifth
of the fruit and sells the rest at ${p=2..5} a kilogram. How many dollars does the farmer get?
> The trees give [x = n * k] kg.
> The farmer keeps [y = x / 5] kg.
> That leaves [z = x - y] kg to sell.
> It brings in [r = z * p] dollars.

A {w=festival|workshop|tournament} lasts {h=4..8} hours. It has {n=4..7} equal rounds, with a break of {b=10..30/5}
minutes between each round and the next. How many minutes long is a round?
> The {w} lasts [x = h * 60] minutes.
> The breaks take [y = (n - 1) * b] minutes.
> That leaves [z = x - y] minutes for the rounds.
> Each round lasts [r = z / n] minutes.

{A} has {a=50..120} {w=grapes|buttons|blocks} and {B} has {b=12..44}. How many must {A} give to {B} so that they have
the same number?
> {A} has [x = a - b] more {w} than {B}.
> Giving away half of the difference evens them out, which is [r = x / 2] {w}.

After a {d=20..60/5}% discount, {A} paid ${p=24..180/3} for a {w=lamp|coat|rug}. How many dollars did the discount save?
> {A} paid [x = 100 - d] percent of the full price.
> The full price was [y = p * 100 / x] dollars.
> The discount saved [r = y - p] dollars.

A shelter has {a=4..12} large dogs, {b=5..16} small dogs and {o=6..19} cats. A large dog eats {p=4..6} cups of food a
day and a small dog eats {q=2..3}. How many cups do the dogs eat in {k=2..4} weeks?
> The large dogs eat [x = a * p] cups a day.
> The small dogs eat [y = b * q] cups a day.
> There are [z = k * 7] days in {k} weeks.
> The dogs eat [r = (x + y) * z] cups.

{A} sets off on foot at {a=4..6} km/h. {B} leaves the same place {t=2..4} hours later and cycles after {him} at
{b=8..18} km/h. How many kilometres from the start does {B} catch up?
> {A} has a lead of [x = a * t] km.
> {B} gains [y = b - a] km each hour.
> Catching up takes [z = x / y] hours.
> By then {B} has cycled [r = z * b] km.
"""

_SLOT = re.compile(r"\{(\w+)(?:=([^}]+))?\}")
_RANGE = re.compile(r"(\d+)\.\.(\d+)(?:/(\d+))?")
_EQUATION = re.compile(r"\[(\w) = ([^\]]+)\]")


def pick(rng: random.Random, options):
    # Only random() is promised to give the same values in every Python version.
    return options[int(rng.random() * len(options))]


def cast(rng: random.Random) -> dict[str, object]:
    names, he, him, his = pick(rng, [(WOMEN, "she", "her", "her"), (MEN, "he", "him", "his")])
    people = [pick(rng, names.split())]
    for _ in range(2):
        people.append(pick(rng, [name for name in f"{WOMEN} {MEN}".split() if name not in people]))
    pronouns = {"he": he, "He": he.title(), "him": him, "his": his, "His": his.title()}
    return dict(zip("ABC", people, strict=True)) | pronouns


def draw(template: str, rng: random.Random) -> tuple[str, str, int] | None:
    """A question, its rationale and its answer, or None if the numbers drawn do not work out."""
    values = cast(rng)

    def fill(slot: re.Match[str]) -> str:
        name, options = slot.groups()
        if options and (span := _RANGE.fullmatch(options)):
            values[name] = pick(rng, range(int(span[1]), int(span[2]) + 1, int(span[3] or 1)))
        elif options:
            values[name] = pick(rng, options.split("|"))
        return str(values[name])

    question, *steps = _SLOT.sub(fill, template).split("\n> ")
    for index, step in enumerate(steps):
        equation = _EQUATION.search(step)
        written = re.sub(r"[a-z]", lambda name: str(values[name[0]]), equation[2])
        result = eval(re.sub(r"\d+", r"Fraction(\g<0>)", written), {"Fraction": Fraction})
        if result.denominator != 1 or result <= 1:
            return None
        values[equation[1]] = int(result)
        steps[index] = step.replace(equation[0], f"{written} = {result}")
    return " ".join(question.split()), " ".join(steps), int(result)


def problems() -> list[tuple[str, str, int]]:
    rng = random.Random(0)
    rows = []
    for template in TEMPLATES.strip().split("\n\n"):
        by_numbers = {}
        while len(by_numbers) < PER_TEMPLATE:
            if row := draw(template, rng):
                by_numbers.setdefault(tuple(re.findall(r"\d+", row[0])), row)
        rows.extend(by_numbers.values())
    return sorted(rows, key=lambda _: rng.random())


def write(path: Path) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows([("question", "rationale", "answer"), *problems()])


if __name__ == "__main__":
    write(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).with_name("word_problems.csv"))
