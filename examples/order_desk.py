"""A small app that prices customers' orders with a model: `python examples/order_desk.py [ORDERS]`.

It knows nothing of stepdial. The openai package finds its server in OPENAI_BASE_URL, and MODEL names the model.
The prompt is model-written, and the orders are drawn from a seeded generator.
"""

import os
import random
import sys
from concurrent.futures import ThreadPoolExecutor

from openai import OpenAI

RULES = """You work out what a customer of a garden shop has to pay, in dollars.
Delivery costs $6, and an order that is picked up has no delivery charge. A voucher comes off the total.
Work it out, and end with a line of the form Total: NUMBER"""

EXAMPLES = {
    "I'd like 3 trowels at $7 each and 2 watering cans at $12 each, delivered please.": (
        "The customer wants 3 trowels at $7 each, so the trowels come to 3 * 7 = 21 dollars.\n"
        "The customer also wants 2 watering cans at $12 each, so those come to 2 * 12 = 24 dollars.\n"
        "Adding the two together, the goods are worth 21 + 24 = 45 dollars.\n"
        "The order is to be delivered, so with the delivery charge it is 45 + 6 = 51 dollars.\n"
        "Total: 51"
    ),
    "Can I pick up 5 seed trays at $4 each and 4 ferns at $9 each? I have a $10 voucher.": (
        "The customer wants 5 seed trays at $4 each, so the trays come to 5 * 4 = 20 dollars.\n"
        "The customer also wants 4 ferns at $9 each, so those come to 4 * 9 = 36 dollars.\n"
        "Adding the two together, the goods are worth 20 + 36 = 56 dollars.\n"
        "The order is picked up, so there is no delivery charge, and the voucher leaves 56 - 10 = 46 dollars.\n"
        "Total: 46"
    ),
    "Please deliver 2 rakes at $15 each and 6 clay pots at $3 each, and use my $5 voucher.": (
        "The customer wants 2 rakes at $15 each, so the rakes come to 2 * 15 = 30 dollars.\n"
        "The customer also wants 6 clay pots at $3 each, so those come to 6 * 3 = 18 dollars.\n"
        "Adding the two together, the goods are worth 30 + 18 = 48 dollars.\n"
        "The order is to be delivered, so with the delivery charge it is 48 + 6 = 54 dollars.\n"
        "Taking off the voucher leaves 54 - 5 = 49 dollars.\n"
        "Total: 49"
    ),
}

GOODS = ["roses", "spades", "bird feeders", "bags of compost", "lanterns", "tomato plants", "hoses", "planters"]
WORDINGS = [
    "Please deliver {goods}.",
    "I'd like {goods}, delivered to my home.",
    "Could you deliver {goods} this week?",
    "I will pick up {goods}.",
    "Please set aside {goods}, and I'll pick them up.",
    "Can I order {goods} to pick up tomorrow?",
]


def price(client: OpenAI, order: str) -> str:
    messages = [{"role": "system", "content": RULES}]
    for example, working in EXAMPLES.items():
        messages += [{"role": "user", "content": f"Order: {example}"}, {"role": "assistant", "content": working}]
    messages.append({"role": "user", "content": f"Order: {order}"})
    reply = client.chat.completions.create(
        model=os.environ.get("MODEL", "SmolLM3-3B"), messages=messages, temperature=0, max_tokens=400
    )
    return (reply.choices[0].message.content or "").rpartition("Total:")[2].strip()


def customer_order(number: int) -> str:
    draw = random.Random(number)
    goods = " and ".join(
        f"{draw.randint(2, 9)} {name} at ${draw.randint(3, 25)} each" for name in draw.sample(GOODS, 2)
    )
    voucher = f" I have a ${draw.choice([5, 10])} voucher." if draw.random() < 0.4 else ""
    return draw.choice(WORDINGS).format(goods=goods) + voucher


def main() -> None:
    client, orders = OpenAI(), [customer_order(number) for number in range(int(sys.argv[1]) if sys.argv[1:] else 200)]
    with ThreadPoolExecutor(4) as pool:
        for order, total in zip(orders, pool.map(lambda order: price(client, order), orders), strict=True):
            print(f"{total:>5}  {order}")


if __name__ == "__main__":
    main()
