"""The limits that keep a stranger's file from exhausting the machine."""

FILE_BYTES = 128 << 20
PUNCTUATION = 12_000_000  # commas and opening brackets, which bound the values that a file can hold
STEPS = 250_000
RESOURCES = 50_000
NAME_LENGTH = 200
FRAMES_IN_FLIGHT = 8
QUEUES = 8
BUFFER_BYTES = 1 << 30
IMAGE_EXTENT = 16_384
MIPS = 15
LAYERS = 2_048
SUBPASSES = 64
DRAW_COUNT = 100_000
VERTICES = 1 << 20
GROUPS = 65_535
WORK = 1_000_000
TIMELINE_VALUE = 1 << 31
SHADER_BYTES = 256 << 10

# These bind runs only: analysis of a frame past them costs nothing more.
RUN_RESOURCE_BYTES = 4 << 30
RUN_TRANSFER_BYTES = 128 << 30
RUN_FRAMES = 1_000_000
RUN_DRAW_CALLS = 250_000
RUN_WORK = 20_000_000_000
