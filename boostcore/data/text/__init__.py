"""Reads the numbers, dates and times that are held as text."""
