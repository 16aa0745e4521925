"""The models. Each puts both sides into one space, and none knows of another."""
