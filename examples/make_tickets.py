"""Write tickets.csv: 400 support tickets whose queues follow from the house rules in ticket_prompt.json.

The sentences are model-written, and are put together here from a seed: `python examples/make_tickets.py [FILE]`.
"""

import csv
import random
import sys
from pathlib import Path

SEED = 7
PLANS = ("free", "pro", "enterprise")
FILLERS = {
    "view": ["calendar", "timeline", "task board", "inbox", "workload chart", "search page", "weekly report"],
    "thing": ["tasks", "comments", "attachments", "due dates", "labels", "checklists", "reminders"],
    "app": ["iPhone app", "Android app", "desktop app", "browser extension", "tablet app"],
    "day": ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "last night", "the weekend"],
    "month": ["January", "March", "April", "June", "August", "October", "November"],
    "place": ["Brazil", "Norway", "Vietnam", "Canada", "Portugal", "Kenya"],
    "role": ["designer", "accountant", "intern", "contractor", "team lead", "project manager"],
    "extra": ["storage pack", "reporting add-on", "training session", "guest pass", "template bundle"],
}
SECURITY = [
    "I got an alert about a sign-in from {place}, and none of us has been there.",
    "Someone changed my password in {month}, and it was not me.",
    "An admin that nobody here knows has appeared in our workspace.",
    "Our private {view} shows up in a web search for anyone to read.",
    "I can see another company's {thing} when I sign in.",
    "Our {role} typed their password into a fake login page.",
    "A laptop that was signed in to our workspace was stolen in {place}.",
    "We posted our API key in a public forum by accident, and somebody is using it.",
    "A {role} we dismissed in {month} is still getting in and downloading files.",
    "Invitations that I never sent went out from my account.",
    "My recovery email was switched to an address that I do not recognise.",
    "Our clients' confidential {thing} were emailed to a stranger.",
]
FAULTS = [
    "The {view} shows a blank page whenever I open it.",
    "The {app} crashes as soon as I edit {thing}.",
    "New {thing} vanish a few seconds after I save them.",
    "Exporting the {view} ends in error 500.",
    "The {app} stopped syncing {thing} after the {month} update.",
    "Every click in the {view} freezes the screen for a minute.",
    "The save button does nothing when our {role} edits {thing}.",
    "All our {thing} appear twice in the {view}.",
    "The {view} has been stuck loading since {day}.",
    "Uploads stop at 99% in the {app}, even for tiny files.",
    "The {view} puts every deadline one day too early.",
    "Our Slack integration throws an error and posts no {thing}.",
]
LEAVING = [
    "Please cancel our account at the end of {month}.",
    "We are moving to another planner, so shut our workspace down.",
    "How do I close my account for good?",
    "Our project is over and we will not be using Plotwise any more.",
    "Consider this our notice: we stop using the service in {month}.",
    "Our {role} prefers spreadsheets, so we want to cancel.",
    "I hardly use the {view} and would like to end my membership.",
    "The company is winding down. Please terminate our account.",
    "We have decided to leave. What do you need from us?",
    "Delete our workspace after {month}, as we are switching tools.",
]
# Each with the amount that it asks for, from a count and a price.
REFUNDS = [
    ("We paid for {count} seats that nobody used, at ${price} each. Please refund them.", lambda n, p: n * p),
    (
        "You charged ${price} a month for {count} months after we removed the {extra}. We want it back.",
        lambda n, p: n * p,
    ),
    ("Please return what we paid for {count} guest passes at ${price} apiece.", lambda n, p: n * p),
    ("The ${price} fee for {month} was taken {count} times. Refund the extra charges.", lambda n, p: (n - 1) * p),
    ("Our {role} bought the ${price} {extra} by mistake. Can we have the money back?", lambda n, p: p),
    ("We were quoted ${price} but paid ${total}. Please refund the difference.", lambda n, p: (n - 1) * p),
    ("Of our ${total} invoice, I only want the ${price} {extra} refunded.", lambda n, p: p),
    ("Please refund the whole {month} payment of ${total}.", lambda n, p: n * p),
]
PAYMENTS = [
    "Could you send a copy of the {month} invoice?",
    "Our card expires in {month}. Where do I enter the new one?",
    "Please add our VAT number to future invoices.",
    "Can we pay by bank transfer from {place}?",
    "Our {role} needs a receipt for the ${amount} that we paid in {month}.",
    "I want to switch from monthly to yearly payment.",
    "What is the ${amount} line on our {month} invoice for? I only need it explained.",
    "Please send the invoices to our {role} from now on.",
    "Can the {month} payment of ${amount} be taken a week later?",
    "We would like to be charged in euros and not dollars.",
]
QUESTIONS = [
    "How do I share the {view} with our {role}?",
    "Is there a shortcut for adding {thing}?",
    "It would be lovely to have a dark theme in the {app}.",
    "Can I import {thing} from a spreadsheet?",
    "Where can I change the time zone for our {role} in {place}?",
    "How do I cancel a meeting that I put in the {view}?",
    "Nothing is broken, I just cannot find where old {thing} are archived.",
    "Do you have a beginner's guide for our new {role}?",
    "Can our {role} leave one project and stay in the others?",
    "What is the best way to print the {view}?",
    "Could the {view} be sorted by owner one day?",
    "How can I mute {thing} during my holiday in {month}?",
]
OPENINGS = [
    "",
    "",
    "",
    "",
    "Hi. ",
    "Hello team. ",
    "Good morning. ",
    "Quick one: ",
    "Urgent! ",
    "Sorry to bother you. ",
]
ENDINGS = ["", "", "", "", " Thanks.", " Please advise.", " Cheers!", " Hope to hear soon."]
JOINS = [" Also: ", " One more thing: ", " Separately: "]
# In the order of the house rules, with how many tickets have the topic alone.
TOPICS = {"security": 45, "fault": 80, "leaving": 35, "refund": 85, "payment": 30, "question": 45}
WITH_TWO_TOPICS = 80
MOST_WORDS = 34


def request(topic: str, plan: str, draw: random.Random) -> tuple[str, str]:
    """A sentence or two, and the queue for them."""
    words: dict[str, object] = {name: draw.choice(options) for name, options in FILLERS.items()}
    if topic == "refund":
        (text, amount), count = draw.choice(REFUNDS), draw.randint(2, 6)
        price = draw.choice([12, 15, 18, 24, 28, 35, 42, 55, 60, 85, 120, 140])
        text = text.format(count=count, price=price, total=count * price, **words)
        return text, "finance" if amount(count, price) > 100 else "billing"
    texts, queue = {
        "security": (SECURITY, "security"),
        "fault": (FAULTS, "oncall" if plan == "enterprise" else "bugs"),
        "leaving": (LEAVING, "helpdesk" if plan == "free" else "retention"),
        "payment": (PAYMENTS, "billing"),
        "question": (QUESTIONS, "helpdesk"),
    }[topic]
    return draw.choice(texts).format(amount=draw.choice([36, 90, 180, 450]), **words), queue


def ticket(topics: list[str], draw: random.Random) -> dict[str, str]:
    plan = draw.choice(PLANS[1:] if {"refund", "payment"} & {*topics} else PLANS)
    requests = {topic: request(topic, plan, draw) for topic in topics}
    text = draw.choice(JOINS).join(text for text, _ in requests.values())
    return {
        "ticket": draw.choice(OPENINGS) + text + draw.choice(ENDINGS),
        "plan": plan,
        "topic": topics[0] if len(topics) == 1 else "two topics",
        "label": next(requests[topic][1] for topic in TOPICS if topic in requests),
        "gist": text,
    }


def tickets() -> list[dict[str, str]]:
    draw = random.Random(SEED)
    wanted = [[topic] for topic, count in TOPICS.items() for _ in range(count)]
    wanted += [draw.sample(list(TOPICS), 2) for _ in range(WITH_TWO_TOPICS)]
    rows: dict[str, dict[str, str]] = {}
    for count, topics in enumerate(wanted):
        while len(rows) == count:
            row = ticket(topics, draw)
            # A greeting does not make a ticket another one.
            if len(row["ticket"].split()) <= MOST_WORDS:
                rows.setdefault(row.pop("gist"), row)
    return draw.sample(list(rows.values()), len(rows))


if __name__ == "__main__":
    path = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).with_name("tickets.csv")
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, ["ticket", "plan", "topic", "label"], lineterminator="\n")
        writer.writeheader()
        writer.writerows(tickets())
