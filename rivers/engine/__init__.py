"""The one run loop, and what it drives: executors, hooks and the event stream."""
