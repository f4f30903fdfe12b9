"""The library of presets, and what the open path says about itself."""
