"""Places where steps run. An executor only submits, reports capacity, cancels and closes."""
