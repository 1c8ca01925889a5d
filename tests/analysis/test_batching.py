import threading
from itertools import count

import pytest

from radjax.analysis.batching import prefetch_batches


def test_batches_yields_full_batches_in_order_before_raising():
    def generate_items():
        yield from range(7)
        raise OSError("disk failure")

    batch_iterator = prefetch_batches(
        generate_items(), lambda batch: len(batch) == 3, lambda _: False
    )
    assert [next(batch_iterator) for _ in range(3)] == [[0, 1, 2], [3, 4, 5], [6]]
    with pytest.raises(OSError, match="disk failure"):
        next(batch_iterator)


def test_batches_yields_urgent_item_immediately():
    resume = threading.Event()

    def generate_items():
        yield "first"
        yield "in time" if resume.wait(30) else "late"

    batch_iterator = prefetch_batches(generate_items(), lambda _: False, lambda _: True)
    assert next(batch_iterator) == ["first"]
    resume.set()
    assert list(batch_iterator) == [["in time"]]


def test_batches_bounds_prefetch_and_stops_producer_on_close():
    produced, closed = [], threading.Event()

    def generate_items():
        try:
            for number in count():
                produced.append(number)
                yield number
        finally:
            closed.set()

    batch_iterator = prefetch_batches(
        generate_items(), lambda batch: len(batch) == 4, lambda _: False
    )
    next(batch_iterator)
    batch_iterator.close()
    assert closed.wait(30)
    assert len(produced) <= 9
