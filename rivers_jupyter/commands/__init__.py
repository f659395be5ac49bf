"""The text of a command, parsed and handed to the workspace."""
