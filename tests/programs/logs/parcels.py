"""A model-written prompt that picks a parcel's tier, and its calls as logs hold them."""

import re

RULES = (
    "You pick the shipping tier for a parcel. Under 20 kg is box, and anything heavier is pallet. End with Tier: NAME."
)
DEMOS = {
    "3 atlases of 4 kg each": "The atlases together weigh 3 * 4 = 12 kg. That is under the limit.\nTier: box",
    "5 anvils of 11 kg each": "The anvils add up to 5 * 11 = 55 kg. That is far past the limit.\nTier: pallet",
}
THINGS = ("lamps", "tiles", "kettles", "ropes", "clocks", "drills", "rugs")


def parcel(number):
    return f"{2 + number % 5} {THINGS[number % 7]} of {1 + number} kg each"


def tier(text):
    count, weight = map(int, re.findall(r"(\d+) \w+ of (\d+) kg", text)[-1])
    return "box" if count * weight < 20 else "pallet"


def reply(text):
    return (
        f"I multiplied the count by the weight, and compared the total with the limit in the rule.\nTier: {tier(text)}"
    )


def messages(number, rules=RULES):
    turns = [{"role": "system", "content": rules}]
    for asked, said in DEMOS.items():
        turns += [{"role": "user", "content": f"Parcel: {asked}"}, {"role": "assistant", "content": said}]
    return [*turns, {"role": "user", "content": f"Parcel: {parcel(number)}"}]


def request(number, rules=RULES):
    return {"model": "gpt-4o-mini", "messages": messages(number, rules), "temperature": 0, "max_tokens": 200}


def completion(text, finish="stop"):
    choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": finish}
    return {"choices": [choice], "usage": {"prompt_tokens": 150, "completion_tokens": 25}}


def recorded(number, body=None, url="https://api.openai.com/v1/chat/completions", said=None):
    response = completion(said or reply(parcel(number)))
    return {"url": url, "status": 200, "seconds": 0.5, "request": body or request(number), "response": response}
