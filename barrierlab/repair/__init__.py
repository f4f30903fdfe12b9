"""Edits that analysis suggests: repairs, tightening and reductions."""
