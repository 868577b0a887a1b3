"""A sale through Django's ORM: quoted by a call, placed by the trigger, saved again, and partly refunded.

Usage: python django_shop.py
It needs the tables of orm_tables.sql.
The PG* environment variables say where to connect. The role needs loyalty_app.
"""

import json
import os
from typing import Any

import django
import psycopg
from django.conf import settings
from django.db import IntegrityError, connection, models, transaction
from django.db.models.functions import Cast

# A project has these in its settings.py.
settings.configure(
    DATABASES={"default": {"ENGINE": "django.db.backends.postgresql", "NAME": os.environ["PGDATABASE"]}},
    DEFAULT_AUTO_FIELD="django.db.models.BigAutoField",
)
django.setup()

CUSTOMER_ID = 7
LINES = [
    {"sku": "sencha", "quantity": 2, "unit_price_cents": 1200},
    {"sku": "teapot", "quantity": 1, "unit_price_cents": 4500},
]


class FilledByTrigger(models.BigIntegerField):  # type: ignore[type-arg]
    """A column that save() leaves as the database has it."""

    def pre_save(self, model_instance: models.Model, add: bool) -> models.F | None:
        return None if add else models.F(self.attname)


class Sale(models.Model):
    id: int
    customer_id: "models.BigIntegerField[int, int]" = models.BigIntegerField()
    note: "models.TextField[str, str]" = models.TextField(default="")
    quoted_cents: "models.BigIntegerField[int, int]" = models.BigIntegerField()
    total_cents = FilledByTrigger(null=True, editable=False)

    class Meta:
        app_label = "shop"
        db_table = "sales"


class SaleLine(models.Model):
    id: int
    sale: "models.ForeignKey[Sale, Sale]" = models.ForeignKey(Sale, models.PROTECT)
    sku: "models.TextField[str, str]" = models.TextField()
    quantity: "models.BigIntegerField[int, int]" = models.BigIntegerField()
    unit_price_cents: "models.BigIntegerField[int, int]" = models.BigIntegerField()

    class Meta:
        app_label = "shop"
        db_table = "sale_lines"


def quote(cart: dict[str, Any]) -> Any:
    with connection.cursor() as cursor:
        cursor.execute("SELECT to_jsonb(loyalty.price_cart(%s))", [json.dumps(cart)])
        # Django's cursor gives jsonb as text.
        return json.loads(cursor.fetchone()[0])


def sell(quoted_cents: int) -> Sale:
    with transaction.atomic():
        sale = Sale.objects.create(customer_id=CUSTOMER_ID, quoted_cents=quoted_cents)
        SaleLine.objects.bulk_create(SaleLine(sale=sale, **line) for line in LINES)
    return sale


def refund(line: SaleLine, key: str) -> int:
    returned = [{"line_id": line.id, "quantity": line.quantity}]
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT refund_cents FROM loyalty.refund_order(%s, %s, %s)",
            [str(line.sale.id), key, json.dumps(returned)],
        )
        return int(cursor.fetchone()[0])


def points_of_customer(sale: Sale) -> int:
    member = Cast("customer_id", models.TextField())
    balance = models.Func(member, function="loyalty.balance", output_field=models.BigIntegerField())
    return int(Sale.objects.values_list(balance, flat=True).get(id=sale.id))


def reason_of(error: IntegrityError) -> str:
    cause = error.__cause__
    if not isinstance(cause, psycopg.errors.CheckViolation):
        raise error
    return (cause.diag.message_detail or "").split(":")[0]


def main() -> None:
    quoted = quote({"member": CUSTOMER_ID, "lines": LINES})
    print("quoted", quoted["total_cents"], [rule["rule_name"] for rule in quoted["applications"]])

    sale = sell(quoted["total_cents"])
    # The trigger ran at COMMIT, so this object still has None for its total.
    sale.note = "gift wrap"
    sale.save()
    sale.refresh_from_db()
    print("placed", sale.total_cents, sale.note)

    print("refunded", refund(SaleLine.objects.get(sale=sale, sku="teapot"), "return-1"))
    print("points", points_of_customer(sale))

    try:
        sell(quoted_cents=1)
    except IntegrityError as error:
        print("refused", reason_of(error))


if __name__ == "__main__":
    main()
