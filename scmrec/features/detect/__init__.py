"""What a side holds: its modality, the kind of its values, and the names of its features."""
