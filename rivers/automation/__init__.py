"""The daemon: schedules, sensors, conditions, and the queue that their runs wait in."""
