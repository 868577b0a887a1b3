"""A worker that sends a queue's events on, here as lines of JSON on standard output. It loses none.

Usage: python event_worker.py QUEUE [--once]
With --once it stops when the queue is empty.
The PG* environment variables say where to connect. The role needs loyalty_app.
"""

import sys
import time

import psycopg
from psycopg.rows import TupleRow

BATCH = 100
IDLE_SECONDS = 1.0


def send(event: str) -> None:
    """Stands in for your broker or webhook. It must raise an error unless the event has arrived.

    If the worker dies before its commit, the event is sent again. The receiver can tell by `event_id`.
    """
    sys.stdout.buffer.write(event.encode() + b"\n")
    sys.stdout.buffer.flush()


def send_batch(conn: psycopg.Connection[TupleRow], queue: str) -> int:
    """Commits only after sending, so that an error or a crash puts the events back."""
    with conn.transaction():
        query = "SELECT to_jsonb(event)::text FROM loyalty.take_events(%s, %s) event"
        events = conn.execute(query, [queue, BATCH]).fetchall()
        for (event,) in events:
            send(event)
    return len(events)


def follow(queue: str, once: bool) -> None:
    with psycopg.connect(autocommit=True, client_encoding="UTF8") as conn:
        # At a higher level, workers that share a queue would have to retry after 40001.
        conn.isolation_level = psycopg.IsolationLevel.READ_COMMITTED
        while True:
            if send_batch(conn, queue) == 0:
                if once:
                    return
                time.sleep(IDLE_SECONDS)


def main() -> None:
    if len(sys.argv) < 2 or sys.argv[2:] not in ([], ["--once"]):
        sys.exit(__doc__)
    try:
        follow(sys.argv[1], once=len(sys.argv) == 3)
    except psycopg.Error as error:
        sys.exit(error.diag.message_primary or str(error))


if __name__ == "__main__":
    main()
