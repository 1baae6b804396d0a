"""Seeded orders in three layouts, each with the record that it determines.

python benchmarks/order_documents.py [COUNT [SEED]]
"""

import random
import sys
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Literal

from pydantic import BaseModel, Field


class Address(BaseModel, extra="forbid"):
    street: str = Field(description="House number and street only")
    city: str


class Item(BaseModel, extra="forbid"):
    code: str = Field(description="Product code, like AB-12")
    quantity: int = Field(description="After any correction")
    unit_price: float


class Order(BaseModel, extra="forbid"):
    order_number: str = Field(description="Like SO-1234")
    buyer: str = Field(description="The buying company's name only")
    order_date: date = Field(description="When the order was placed")
    due_date: date = Field(description="When payment is due")
    currency: Literal["EUR", "GBP", "USD"]
    voucher: str | None = Field(description="Voucher code used on this order, or null")
    delivery: Address = Field(description="Where the goods go")
    items: list[Item] = Field(description="One for each product, in the order listed")


FAMILIES = ["Alder", "Brandt", "Corvin", "Dunmore", "Ekdahl", "Farrow", "Galvan", "Hollis"]
TRADES = ["Trading", "Supplies", "Partners", "Works", "Group"]
PEOPLE = ["Mara", "Tomas", "Ines", "Yusuf", "Greta", "Colm"]
STREETS = ["Mill Lane", "Dock Road", "Station Road", "Elm Street", "Quarry Way", "Kiln Close"]
CITIES = ["Leeds", "Bristol", "Dundee", "Cork", "Galway", "Norwich", "Derby", "Swansea"]
PRODUCTS = {"LM": "lamps", "ST": "stools", "CB": "cables", "TR": "trays", "HK": "hooks"}
VOUCHERS = ["SPRING", "WELCOME", "TRADE", "LOYAL"]
SIGNS = {"EUR": "€", "GBP": "£", "USD": "US$"}
QUANTITIES = {4: "four", 6: "half a dozen", 8: "eight", 12: "a dozen", 15: "fifteen", 20: "twenty"}
DAYS = {2: "second", 5: "fifth", 9: "ninth", 12: "twelfth", 20: "twentieth", 23: "twenty-third"}


@dataclass(frozen=True)
class Wording:
    """The parts of a document, which a layout puts in its own order."""

    number: str
    quote: str
    buyer: str
    seller: str
    person: str
    ordered: str
    shipped: str
    due: str
    billing: str
    delivery: str
    voucher: str
    lines: list[str]
    postscript: str


def email(it):
    return (
        f"From: {it.person}, {it.buyer}\nTo: {it.seller}\nSubject: Re: quote {it.quote}\n\n"
        f"To confirm {it.number}, which we placed on {it.ordered}: we need {'; '.join(it.lines)}. "
        f"Our billing address is {it.billing}. Please deliver to {it.delivery}, and ship on "
        f"{it.shipped}. We are to pay {it.due}. {it.voucher}\n\n{it.postscript}"
    )


def invoice(it):
    lines = "\n".join(it.lines)
    return (
        f"{it.seller}\nINVOICE\nShipped {it.shipped} | Quote {it.quote} | Order {it.number}\n"
        f"Bill to: {it.buyer}, {it.billing}\nShip to: {it.delivery}\n\n{lines}\n\n"
        f"Payable {it.due}. Ordered {it.ordered} by {it.person}. {it.voucher}\n{it.postscript}"
    )


def note(it):
    lines = "\n".join(f"- {each}" for each in it.lines)
    return (
        f"Sales desk note, {it.seller}\n{it.person} of {it.buyer} rang about {it.number} (was "
        f"quote {it.quote}). They pay {it.due}; goes out {it.shipped}; placed {it.ordered}.\n"
        f"{lines}\nDrop off at {it.delivery}. Their accounts office is at {it.billing}. "
        f"{it.voucher}\n{it.postscript}"
    )


LAYOUTS = (email, invoice, note)


def written(day, chance):
    """Never in figures alone, where the day and the month could change places."""
    forms = [f"{day.day} {day:%b %Y}", f"{day:%B} {day.day}, {day.year}"]
    if day.day in DAYS:
        forms.append(f"the {DAYS[day.day]} of {day:%B %Y}")
    return chance.choice(forms)


def payment(ordered, chance):
    """When it is due, and how the document says so."""
    days = chance.choice([7, 10, 14, 21])
    due = ordered + timedelta(days)
    as_terms = chance.random() < 0.2
    return due, f"{days} days after the order date" if as_terms else f"by {written(due, chance)}"


def voucher(chance):
    """The code that was used, if any, and what the document says."""
    code = f"{chance.choice(VOUCHERS)}{chance.choice([5, 10, 15])}"
    return chance.choice(
        [
            (code, f"Voucher {code} applies."),
            (code, f"Voucher {code} is used for this one."),
            (None, f"Voucher {code} has expired and is not used."),
            (None, ""),
            (None, ""),
        ]
    )


def line(item, sign, chance):
    name, price = f"{PRODUCTS[item.code[:2]]} ({item.code})", f"{sign}{item.unit_price:.2f}"
    total = f"{sign}{item.quantity * item.unit_price:.2f}"
    return chance.choice(
        [
            f"{QUANTITIES[item.quantity]} {name} at {price} each",
            f"{item.quantity} {name} for {total}, or {price} apiece",
            f"{name}, {price} x {item.quantity} = {total}",
        ]
    )


def corrected(items, chance):
    """The items after a postscript, and the postscript. Some documents have none."""
    at, step = chance.randrange(len(items)), chance.randint(1, 3)
    name, before = PRODUCTS[items[at].code[:2]], items[at].quantity
    quantity, postscript = chance.choice(
        [
            (before + step, f"P.S. Make that {before + step} {name}, at the same price each."),
            (before + step, f"P.S. Add {step} more to the {name}, at the same price each."),
            (before - step, f"P.S. Take {step} off the number of {name}, same price each."),
            *[(before, "")] * 4,
        ]
    )
    changed = items[at].model_copy(update={"quantity": quantity})
    return [*items[:at], changed, *items[at + 1 :]], postscript


def document(layout, chance):
    """A text and its record."""
    buyer, seller = (f"{each} {chance.choice(TRADES)}" for each in chance.sample(FAMILIES, 2))
    billing, delivery = (
        Address(street=f"{chance.randint(2, 98)} {street}", city=city)
        for street, city in zip(chance.sample(STREETS, 2), chance.sample(CITIES, 2), strict=True)
    )
    listed = [
        Item(
            code=f"{letters}-{chance.randint(10, 99)}",
            quantity=chance.choice(list(QUANTITIES)),
            unit_price=chance.randint(8, 160) / 4,
        )
        for letters in chance.sample(list(PRODUCTS), chance.randint(1, 3))
    ]
    ordered = date(2025, chance.randint(1, 12), chance.choice(list(DAYS)))
    number, currency = f"SO-{chance.randint(1000, 9999)}", chance.choice(list(SIGNS))
    due, terms = payment(ordered, chance)
    code, remark = voucher(chance)
    items, postscript = corrected(listed, chance)
    wording = Wording(
        number=number,
        quote=f"QU-{chance.randint(1000, 9999)}",
        buyer=buyer,
        seller=seller,
        person=chance.choice(PEOPLE),
        ordered=written(ordered, chance),
        shipped=written(ordered + timedelta(chance.randint(2, 5)), chance),
        due=terms,
        billing=f"{billing.street}, {billing.city}",
        delivery=f"{delivery.street}, {delivery.city}",
        voucher=remark,
        lines=[line(each, SIGNS[currency], chance) for each in listed],
        postscript=postscript,
    )
    return layout(wording).strip(), Order(
        order_number=number,
        buyer=buyer,
        order_date=ordered,
        due_date=due,
        currency=currency,
        voucher=code,
        delivery=delivery,
        items=items,
    )


def documents(count, seed):
    """A longer list begins with the shorter one."""
    chance = random.Random(seed)
    return [document(LAYOUTS[number % len(LAYOUTS)], chance) for number in range(count)]


def main(count=3, seed=0):
    for text, order in documents(count, seed):
        print(f"{text}\n=> {order.model_dump_json()}\n")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
