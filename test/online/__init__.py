"""Online builds, replacements and frozen views."""
