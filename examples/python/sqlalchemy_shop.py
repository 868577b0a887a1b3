"""A sale through SQLAlchemy's ORM: quoted by a call, placed by the trigger, saved again, and partly refunded.

Usage: python sqlalchemy_shop.py
It needs the tables of orm_tables.sql.
The PG* environment variables say where to connect. The role needs loyalty_app.
"""

from typing import Any

import psycopg
from sqlalchemy import BigInteger, ForeignKey, Text, cast, create_engine, func, select, text
from sqlalchemy.dialects.postgresql import JSONB
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column, registry, relationship

CUSTOMER_ID = 7
LINES = [
    {"sku": "sencha", "quantity": 2, "unit_price_cents": 1200},
    {"sku": "teapot", "quantity": 1, "unit_price_cents": 4500},
]


class Base(DeclarativeBase):
    registry = registry(type_annotation_map={int: BigInteger})


class SaleLine(Base):
    __tablename__ = "sale_lines"

    id: Mapped[int] = mapped_column(primary_key=True)
    sale_id: Mapped[int] = mapped_column(ForeignKey("sales.id"))
    sku: Mapped[str]
    quantity: Mapped[int]
    unit_price_cents: Mapped[int]


class Sale(Base):
    __tablename__ = "sales"

    id: Mapped[int] = mapped_column(primary_key=True)
    customer_id: Mapped[int]
    note: Mapped[str] = mapped_column(default="")
    quoted_cents: Mapped[int]
    total_cents: Mapped[int | None]
    lines: Mapped[list[SaleLine]] = relationship(order_by=SaleLine.id)


def quote(session: Session, cart: dict[str, Any]) -> Any:
    return session.scalar(select(func.to_jsonb(func.loyalty.price_cart(cast(cart, JSONB)))))


def sell(session: Session, quoted_cents: int) -> Sale:
    sale = Sale(customer_id=CUSTOMER_ID, quoted_cents=quoted_cents)
    sale.lines = [SaleLine(**line) for line in LINES]
    session.add(sale)
    session.flush()
    # Fires the trigger now, and defers it again for the transaction's next sale.
    session.execute(text("SET CONSTRAINTS price IMMEDIATE"))
    session.execute(text("SET CONSTRAINTS price DEFERRED"))
    session.refresh(sale)
    return sale


def refund(session: Session, line: SaleLine, key: str) -> int:
    returned = [{"line_id": line.id, "quantity": line.quantity}]
    call = func.loyalty.refund_order(str(line.sale_id), key, cast(returned, JSONB))
    return int(session.scalars(select(call.table_valued("refund_cents").c.refund_cents)).one())


def points_of_customer(session: Session, sale: Sale) -> int:
    balance = func.loyalty.balance(cast(Sale.customer_id, Text))
    return int(session.scalars(select(balance).where(Sale.id == sale.id)).one())


def reason_of(error: IntegrityError) -> str:
    if not isinstance(error.orig, psycopg.errors.CheckViolation):
        raise error
    return (error.orig.diag.message_detail or "").split(":")[0]


def main() -> None:
    with Session(create_engine("postgresql+psycopg://")) as session:
        quoted = quote(session, {"member": CUSTOMER_ID, "lines": LINES})
        print("quoted", quoted["total_cents"], [rule["rule_name"] for rule in quoted["applications"]])

        sale = sell(session, quoted["total_cents"])
        sale.note = "gift wrap"
        print("placed", sale.total_cents, sale.note)
        session.commit()

        print("refunded", refund(session, sale.lines[1], "return-1"))
        # The call was a SELECT, but it wrote: without this the refund would be rolled back.
        session.commit()
        print("points", points_of_customer(session, sale))

        try:
            sell(session, quoted_cents=1)
        except IntegrityError as error:
            session.rollback()
            print("refused", reason_of(error))


if __name__ == "__main__":
    main()
