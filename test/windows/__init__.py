"""Random window functions over long partitions, which the differential test's small tables do not give."""
