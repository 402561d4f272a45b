"""The steps that make time pass: moves of the clock, ticks, and transactions that only read."""

from . import timeline
from .case import Transaction
from .steps import READ, Move
from .tree import node

# Views are small, so the planner needs a push to scan one by its index, or to merge it with another relation.
PLANS = [[], ["seqscan"], ["seqscan", "bitmapscan", "sort"], ["seqscan", "hashjoin", "nestloop"],
         ["seqscan", "hashjoin", "mergejoin"]]


class Timekeeper:
    """It is the only one to move the clock while several sessions run. `views` names those that can be ticked."""

    def __init__(self, rng, number, start, views, reads):
        self.rng, self.number, self.moment, self.views, self.reads = rng, number, start, views, reads

    def move(self):
        before, self.moment = self.moment, timeline.next_moment(self.rng, self.moment)
        return Move.to(self.moment, "clock moves forward" if self.moment > before else "clock moves back")

    def ticks(self, count):
        chosen = self.rng.sample(self.views, min(count, len(self.views)))
        return [node(f"SELECT ivm.refresh('{name}')", construct="tick") for name in chosen]

    def transaction(self):
        """A move, after which none, some or all of the views tick. Each tick commits by itself."""
        count = self.rng.choice([0, 3, len(self.views) // 2, len(self.views)])
        return Transaction(self.number, None, (self.move(), *self.ticks(count)), None, "the timekeeper")

    def reading(self):
        """A transaction that writes nothing. If the clock moves meanwhile, the worker may tick past its now()."""
        steps = [node(f"SET LOCAL enable_{method} = off") for method in self.rng.choice(PLANS)]
        steps += [self.reads.some() for _ in range(6)] if self.reads else []
        if self.rng.random() < 0.3:
            steps.insert(self.rng.randint(0, len(steps)), self.move())
            steps.append(READ)
        isolation = self.rng.choice(["READ COMMITTED", "REPEATABLE READ"])
        return Transaction(self.number, f"BEGIN ISOLATION LEVEL {isolation}", tuple(steps), "COMMIT", "the timekeeper")
