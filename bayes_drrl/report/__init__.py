"""Plots, and a page for those who decide."""
