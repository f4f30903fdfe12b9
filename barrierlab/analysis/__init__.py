"""The lab's model of the synchronization rules. It needs no device."""
