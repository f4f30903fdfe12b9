"""The lab's model of the synchronization rules. It needs no device."""

# Imported first, while the call stack is short. Under a long chain of imports, Python maps and frees a chunk
# of stack for thousands of the calls that build classes, which adds a tenth to the start of a command.
import barrierlab.path.model  # noqa: F401
