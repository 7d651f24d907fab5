"""Synthesising what no frame shows."""
