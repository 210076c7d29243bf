"""Answers that need a second graph: one with known links hidden, with a visitor added, or with drawn weights.

Building one takes about as long as indexing the run did. Whether a question needs one shows only while it is being
answered, so a program that must not wait for that, such as a server, sets a supervisor.
"""

from contextvars import ContextVar


class Supervisor:
    """This one allows everything."""

    def begin(self) -> None:
        """Called before each second graph is built or used. It may raise, which ends the answer."""

    def keeps(self, is_wanted: bool) -> bool:
        """Whether a graph with hidden links may stay for later answers. `is_wanted` is the answer's own wish."""
        return is_wanted


UNSUPERVISED = Supervisor()
supervisor: ContextVar[Supervisor] = ContextVar("supervisor", default=UNSUPERVISED)
