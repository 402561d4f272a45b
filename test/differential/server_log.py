"""Failures that the server logs. No session sees those of the worker, nor the other party's statement in a deadlock."""

import contextlib
import re

import psycopg2

from .trial import Failure, generalize

LINE_PREFIX = "[%p %e] "
DEADLOCK, INTERNAL_ERRORS, MISMATCH = "40P01", ("XX000", "XX001", "XX002"), "stored rows do not match"
ENTRY = re.compile(r"^\[\d+ (\w{5})\] (?:LOG|WARNING|ERROR|FATAL): +(.*)"
                   r"(?:\n(?:\t|\[\d+ \w{5}\] (?:DETAIL|HINT|CONTEXT|QUERY):).*)*", re.MULTILINE)


class ServerLog:
    def __init__(self, cluster):
        self.cluster, self.position = cluster, 0

    def unread(self):
        text = self.cluster.log()[self.position:]
        self.position += len(text)
        return text

    def crash_report(self):
        """The unread lines that say why a process died. Those of malloc or of an assertion have no prefix."""
        return re.findall(r"^[^[\t\n].*|(?:PANIC: |server process |background worker |Failed process ).*",
                          self.cluster.log()[self.position:], re.MULTILINE)

    def add_failures(self, case, failures):
        """Add what was logged since the last call, unless a session has reported it. Deadlocks get their full story."""
        for entry in ENTRY.finditer(self.unread()):
            text, (state, message) = re.sub(r"^\[\d+ \w{5}\] ", "", entry[0], flags=re.MULTILINE), entry.groups()
            if state == DEADLOCK or "deadlock detected" in message:
                failures[:] = [each for each in failures if not each.kind.startswith(f"error {DEADLOCK}")]
                # It goes first, because the command that it ended may have left the cause of other failures behind.
                failures.insert(0, _deadlock(case, self._with_relation_names(text)))
            elif state in INTERNAL_ERRORS or MISMATCH in text:
                if all(message not in each.detail for each in failures):
                    failures.append(Failure(f"logged {state}: {generalize(message)}", text))

    def _with_relation_names(self, text):
        with contextlib.suppress(psycopg2.Error), self.cluster.session() as session:
            return re.sub(r"relation (\d+) of database \d+",
                          lambda match: session.value("SELECT %s::oid::regclass::text", [match[1]]), text)
        return text


def _deadlock(case, text):
    """Each statement in the server's DETAIL starts with a comment that says whose it is."""
    parties, lines = [], [text]
    for number, statement in re.findall(r"Process \d+: (?:/\* transaction (\d+) \*/)?(.*)", text):
        if number:
            transaction = case.transactions[int(number)]
            parties.append(transaction.name)
            lines += [f"Transaction {number}:", *(f"\t{str(step)[:200]}" for step in transaction.statements)]
        else:
            parties.append("the reader" if "/* the reader */" in statement else "another process")
    return Failure(f"deadlock of {' and '.join(sorted(parties)) or 'the worker'}", "\n".join(lines))
