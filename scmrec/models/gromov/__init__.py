"""Sides that have only their geometry in common."""
