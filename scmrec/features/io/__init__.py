"""Matrices as blocks of rows, and the tables of genes and peaks."""
