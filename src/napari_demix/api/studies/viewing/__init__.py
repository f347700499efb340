"""What the dock and the report show of a study."""
