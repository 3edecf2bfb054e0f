"""Calls from concurrent tasks are processed in batches, and each gets its own result."""

import asyncio

from vernacorpus_crawler.batching import Batcher


def run_batcher(items, max_batch_size, cancelled_index=None):
    """Return each item's result or exception, and the batches. An item's size is its value."""
    batches = []

    def invert_numbers(numbers):
        batches.append(numbers)
        return [1 / number for number in numbers]

    async def submit_items():
        batcher = Batcher(invert_numbers, max_batch_size)
        futures = [batcher.submit_item(item, size=item) for item in items]
        if cancelled_index is not None:
            futures[cancelled_index].cancel()
        return await asyncio.gather(*futures, return_exceptions=True)

    return asyncio.run(submit_items()), batches


def test_a_batch_ends_at_its_size_limit():
    assert run_batcher([1, 2, 8, 1], max_batch_size=3) == ([1, 0.5, 0.125, 1], [[1, 2], [8], [1]])


def test_only_the_item_that_causes_an_error_fails():
    (first_result, error, last_result), _ = run_batcher([1, 0, 2], max_batch_size=10)
    assert (first_result, type(error), last_result) == (1, ZeroDivisionError, 0.5)


def test_a_cancelled_item_is_not_processed():
    results, batches = run_batcher([1, 2, 4], max_batch_size=10, cancelled_index=1)
    assert (results[2], batches) == (0.25, [[1, 4]])
