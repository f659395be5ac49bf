"""What has run and what it made, in SQLite. Only the calling process writes it."""
