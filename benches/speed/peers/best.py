"""Times a statement, without Python's start and the imports: `python best.py IMPORTS STATEMENT`."""

import sys
import timeit


def best(timer: timeit.Timer) -> float:
    """The least of five times, or of those that begin within a second, as in study.rs."""
    times: list[float] = []
    while len(times) < 5 and sum(times) < 1:
        times.append(timer.timeit(1))
    return min(times)


if __name__ == "__main__":
    timer = timeit.Timer(sys.argv[2], f"import {sys.argv[1]}")
    # The first call may import more, and fills caches. That matters only to a quick statement.
    first = timer.timeit(1)
    print(first if first > 2 else best(timer))
