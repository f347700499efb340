"""The Group ICA dock."""
