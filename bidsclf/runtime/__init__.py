"""Compilation, parallel work and the machine's resources."""
