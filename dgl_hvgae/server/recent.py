"""Recent answers. One version of a run always gives the same answer to the same request."""

import hashlib
from collections import OrderedDict

MOST_BYTES = 8 << 20
LARGEST_ANSWER = 128 << 10  # so that one export does not push out thousands of lists
BYTES_PER_ENTRY = 200  # of its key and its place in the table


class RecentAnswers:
    """The least recently used ones go first. Call it from the event loop."""

    def __init__(self) -> None:
        self._answers: OrderedDict[bytes, bytes] = OrderedDict()
        self._size = 0

    @staticmethod
    def key(path: str, body: bytes) -> bytes:
        return hashlib.sha256(b"%b %b" % (path.encode(), body)).digest()

    def get(self, key: bytes) -> bytes | None:
        if key in self._answers:
            self._answers.move_to_end(key)
        return self._answers.get(key)

    def put(self, key: bytes, answer: bytes) -> None:
        if key in self._answers or len(answer) > LARGEST_ANSWER:
            return
        self._answers[key] = answer
        self._size += len(answer) + BYTES_PER_ENTRY
        while self._size > MOST_BYTES:
            self._size -= len(self._answers.popitem(last=False)[1]) + BYTES_PER_ENTRY
