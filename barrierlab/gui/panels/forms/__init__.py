"""Forms that follow from the model, so that a frame can be built without touching its file."""
