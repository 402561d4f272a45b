"""What release 0.1 has stored, opened by this one."""
