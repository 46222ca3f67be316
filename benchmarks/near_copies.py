"""Times the search for near-copies on synthetic tickets, of which one in ten quotes another.

python -m benchmarks.near_copies
"""

import time

import numpy as np

from sensitune.data.near_copies import CopyIndex, signatures
from sensitune.synthetic import tickets

BATCH = 20_000


def main() -> None:
    CopyIndex(signatures(["compiled before the clock starts"])).originals()
    for size in (100_000, 1_000_000):
        texts = tickets(size)[0]
        replies = [row for row in range(1, size, 10) if len(texts[row - 1].split()) >= 10]
        for row in replies:
            texts[row] = f"Thanks, any news? > {texts[row - 1]}"
        started, index = time.process_time(), CopyIndex()
        for first in range(0, size, BATCH):
            index.add(signatures(texts[first : first + BATCH]))
        originals, seconds = index.originals(), time.process_time() - started
        linked = originals != np.arange(size)
        found = linked[replies].sum()
        print(
            f"{size:,} texts: {seconds:.2f} CPU seconds; {found:,} of {len(replies):,} replies found, "
            f"and {linked.sum() - found:,} other texts linked"
        )


if __name__ == "__main__":
    main()
