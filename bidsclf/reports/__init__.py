"""Figures and pages, from results alone."""
