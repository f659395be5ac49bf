"""Events folded into view state. A past run goes through the same fold as a live one."""
