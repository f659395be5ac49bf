"""From definitions to a graph of steps, and from a selection to the order of a run."""
