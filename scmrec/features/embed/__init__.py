"""Normalisation and dimension reduction, by a recipe for each modality."""
