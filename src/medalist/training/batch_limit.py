"""The largest batch that a unit may train on, which falls each time that it fills its GPU."""

import math

FEWEST_ROWS = 2
"""Batch norm learns nothing from one."""


class BatchLimit:
    def __init__(self) -> None:
        self.lift()

    def lift(self) -> None:
        self.most_rows, self._latest = math.inf, 0

    def applied_to(self, rows: int) -> int:
        """The size of the batches that are about to be trained on."""
        self._latest = int(min(rows, self.most_rows))
        return self._latest

    def halve(self) -> bool:
        """To half of the batch that failed. False if none was begun, or none can be smaller."""
        self.most_rows, self._latest = self._latest // 2, 0
        return self.most_rows >= FEWEST_ROWS


batch_limit = BatchLimit()
