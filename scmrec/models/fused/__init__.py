"""Sides that measure different things, of which some are linked."""
