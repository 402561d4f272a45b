"""The days around which cases with a clock play: their time zones, their data, and the moments that the clock visits.

The clock stops where a stored time meets one of the distances that views use, or just beside that.
"""

from datetime import datetime, timedelta, timezone

# All but the first two change their clocks near CENTRE. Havana has midnight twice. The last two are made up: they
# start daylight saving on that day, and the very last has no midnight.
ZONES = ["UTC", "Asia/Kathmandu", "America/New_York", "America/New_York", "America/Havana",
         "WIN5SUM,M11.1.0/2,M3.2.0", "WIN5SUM,M11.1.0/0,M3.2.0"]
CENTRE = datetime(2024, 11, 3, 5, tzinfo=timezone.utc)
HOURS = [0, -1, 0.5, 1, 2, -5, -24, -23, 24, -72, -168, 96]  # From CENTRE to the stored times.
DISTANCES = {"1 hour": 1, "90 minutes": 1.5, "1 day": 24, "24 hours": 24, "2 days": 48, "1 week": 168, "1 month": 720}

MOMENTS = [str(CENTRE + timedelta(hours=hours)) for hours in HOURS]
LOCAL_TIMES = [str(CENTRE.replace(tzinfo=None) + timedelta(hours=hours - 5)) for hours in HOURS]
DAYS = [str(CENTRE.date() + timedelta(days)) for days in (0, -1, 1, -2, 2, -7, 4, -31)]
PERIODS = [f"[{MOMENTS[0]},{MOMENTS[3]})", f"({MOMENTS[6]},{MOMENTS[0]}]", f"[{MOMENTS[10]},{MOMENTS[8]}]",
           f"[{MOMENTS[1]},)", f"(,{MOMENTS[4]})", f"[{MOMENTS[8]},infinity)", "(,)", "empty"]


def some_moment(rng):
    hours = rng.choice(HOURS) + rng.choice([0, 0, 0, 1, -1]) * rng.choice(list(DISTANCES.values()))
    # The clock keeps running, so from a few milliseconds before a boundary it crosses that while the case goes on.
    return CENTRE + timedelta(hours=hours, seconds=rng.choice([-2, -0.1, -0.01, 0, 0, 1]))


def next_moment(rng, moment):
    """Seconds or weeks away, and more often later than earlier."""
    if rng.random() < 0.3:
        return moment + timedelta(seconds=rng.choice([1, 3, 60, 1800, 3600, 86400, -1, -3600]))
    candidates = [some_moment(rng) for _ in range(3)]
    return min((each for each in candidates if each > moment), default=candidates[0])
