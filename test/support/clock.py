"""A clock that a test can move, so that it need not sleep.

    clock = Clock("2024-03-09 23:59:00+00:00")
    with Cluster(clock=clock) as cluster:
        clock.step(days=7)

The server runs under libfaketime, which adds the offset in a file to the time of day whenever that is read. So the
clock keeps running, and a move shows at once in every process. The monotonic clock is left alone. Clusters may share a
clock, as a primary and its standby would.
"""

import functools
import os
import shutil
import subprocess
import tempfile
import weakref
from datetime import datetime, timedelta, timezone
from pathlib import Path


@functools.cache
def _library():
    for pattern in "lib/*/faketime", "lib*/faketime", "local/lib/faketime":
        for path in Path("/usr").glob(f"{pattern}/libfaketime.so.1"):
            return path
    raise FileNotFoundError("libfaketime is not installed; run scripts/install-deps python")


class Clock:
    """It starts at the given moment, or else at the real time."""

    def __init__(self, moment=None):
        directory = Path(tempfile.mkdtemp(prefix="ivm-clock-"))
        weakref.finalize(self, shutil.rmtree, directory, ignore_errors=True)
        directory.chmod(0o755)  # The server may run under another account.
        self._file = directory / "offset"
        self._shim = directory / "clock_shim.so"
        subprocess.run(["cc", "-shared", "-fPIC", Path(__file__).with_name("clock_shim.c"), "-ldl", "-o", self._shim],
                       check=True)
        self._set_offset(timedelta())
        if moment:
            self.set(moment)

    def now(self):
        return datetime.now(timezone.utc) + self._offset

    def set(self, moment):
        """Move to a datetime, or to one in ISO format. Without a time zone it is in UTC."""
        if isinstance(moment, str):
            moment = datetime.fromisoformat(moment)
        self._set_offset(moment.replace(tzinfo=moment.tzinfo or timezone.utc) - datetime.now(timezone.utc))

    def step(self, **duration):
        """Move by a duration in timedelta's terms, such as days=7 or seconds=-1."""
        self._set_offset(self._offset + timedelta(**duration))

    def environment(self):
        """The variables that make a program use this clock."""
        return {"LD_PRELOAD": f"{os.environ.get('LD_PRELOAD', '')} {self._shim} {_library()}".strip(),
                "FAKETIME_TIMESTAMP_FILE": str(self._file), "FAKETIME_NO_CACHE": "1",
                "FAKETIME_DONT_FAKE_MONOTONIC": "1", "NO_FAKE_STAT": "1"}

    def _set_offset(self, offset):
        """The file is replaced, so that the server never reads half of it."""
        draft = self._file.with_suffix(".new")
        draft.write_text(f"{offset.total_seconds():+.6f}\n")
        draft.chmod(0o644)
        draft.replace(self._file)
        self._offset = offset
