"""Sides that measure the same features, up to a batch effect."""
