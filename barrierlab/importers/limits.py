"""The limits on what is imported. Those of the path format apply to the result as well."""

SOURCE_BYTES = 256 << 10
SOURCE_NESTING = 64
SOURCE_BARRIERS = 1_000
SOURCE_BRANCHES = 500  # that are questions
SOURCE_STRUCTURES = 50_000  # with their copies
SOURCE_PASSES = 16  # of one loop
SOURCE_OPERATIONS = 400_000  # in one reading
SOURCE_ALTERNATIVES = 64  # that are tried or listed
LOG_BYTES = 32 << 20
LOG_LINES = 1_000_000
LOG_MESSAGES = 200_000
LOG_HAZARDS = 1_000  # distinct ones

CALL_BYTES = 64 << 20  # one call of a capture; the capture itself may be of any length
SHADER_BYTES = 16 << 20
EXECUTED_COMMANDS = 2_000_000  # in the chosen frames, binds included
