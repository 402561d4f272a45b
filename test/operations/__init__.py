"""What a DBA does to a database that has incremental views."""
