"""The Unmix dock."""
