"""Write made-up order confirmations to documents/, for extract.py to read.

python make_documents.py [COUNT]
"""

import random
import sys
from pathlib import Path

FORMS = (
    "Thank you for order {number}. We will send {quantity} {item} to {city} this week.",
    "Delivery to {city}: {item}, {quantity} in all. Please quote order number {number}.",
    "The {quantity} {item} that you asked for (order {number}) have left for {city}.",
)
ITEMS = "hinges", "lamps", "chairs", "kettles", "ladders"
CITIES = "Lisbon", "Osaka", "Nairobi", "Quito", "Oslo"


def orders(count):
    chance = random.Random(1)
    for number in range(5000, 5000 + count):
        item, city, quantity = chance.choice(ITEMS), chance.choice(CITIES), chance.randint(2, 90)
        yield {"number": number, "item": item, "quantity": quantity, "city": city}


if __name__ == "__main__":
    Path("documents").mkdir(exist_ok=True)
    for index, order in enumerate(orders(int(sys.argv[1]) if sys.argv[1:] else 200)):
        text = FORMS[index % len(FORMS)].format(**order)
        Path("documents", f"{index:03}.txt").write_text(text, encoding="utf-8")
