"""Batches the items of a generator that runs ahead on a producer thread."""

import threading
from collections.abc import Callable, Generator, Iterator
from contextlib import closing

# The timeout for joining the producer thread, which may be blocked indefinitely on a stream.
_JOIN_TIMEOUT_SECONDS = 1.0


def prefetch_batches[T](
    items: Generator[T, None, None],
    is_full: Callable[[list[T]], bool],
    is_urgent: Callable[[T], bool],
) -> Iterator[list[T]]:
    """Yields lists of consecutive `items`, while a producer thread generates the next ones.

    At most one batch is buffered, which bounds memory use. An exception from `items` is re-raised
    here, after the items that preceded it.

    Args:
      items: the generator, which is closed when the producer stops.
      is_full: returns True if a batch can take no more items.
      is_urgent: returns True if a batch that ends with this item must be yielded without waiting
        until it is full.
    """
    pending: list[T] = []
    condition, producer_done, consumer_closed = (
        threading.Condition(),
        threading.Event(),
        threading.Event(),
    )
    errors: list[BaseException] = []

    def produce_items() -> None:
        try:
            with closing(items):
                for item in items:
                    with condition:
                        condition.wait_for(lambda: consumer_closed.is_set() or not is_full(pending))
                        if consumer_closed.is_set():
                            return
                        pending.append(item)
                        if is_ready():
                            condition.notify()
        except BaseException as error:
            errors.append(error)
        finally:
            with condition:
                producer_done.set()
                condition.notify()

    def is_ready() -> bool:
        return producer_done.is_set() or (
            bool(pending) and (is_urgent(pending[-1]) or is_full(pending))
        )

    producer = threading.Thread(target=produce_items, daemon=True)
    producer.start()
    try:
        while True:
            with condition:
                condition.wait_for(is_ready)
                batch, pending[:] = pending.copy(), []
                condition.notify()
            if not batch:
                break
            yield batch
    finally:
        with condition:
            consumer_closed.set()
            condition.notify()
        producer.join(_JOIN_TIMEOUT_SECONDS)
    if errors:
        raise errors[0]
