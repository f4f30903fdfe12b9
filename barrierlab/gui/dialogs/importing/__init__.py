"""Bringing a frame: captures, barrier source and syncval messages."""
