"""The sizes past which input is refused. docs/inputs.md lists them for users."""

MAX_CELL = 16 << 20  # bytes; Zooniverse drawings reach a few megabytes
MAX_COLUMNS = 100_000
MAX_NESTING = 100  # levels of JSON; exports use about ten
MAX_OPTIONS = 1_000  # of a multi-select question
MAX_QUESTIONS = 200  # of --question; a column with more values names tasks
MAX_TICKS = 500_000_000  # answers times options, each of which is stored
MAX_SHEET_CELLS = 200_000_000  # a sheet is unpacked into a full rectangle

# A packed file may unpack to the larger of these two. Real exports shrink up to a hundredfold.
ALWAYS_UNPACKED = 256 << 20
MAX_PACKING = 200
