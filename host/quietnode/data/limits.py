"""How much data is accepted."""

MAX_FEATURES = 128
MAX_CLASSES = 255
#: This bounds memory, because NumPy stores every row's label at the width of the longest.
MAX_CLASS_CHARACTERS = 100
#: Also bounds what a workbook unpacks to.
MAX_FILE_BYTES = 256 * 2**20
#: Rows times columns. Memory use grows with this product.
MAX_CELLS = 50_000_000
#: Above MAX_FEATURES, so that --features can choose from a wide log.
MAX_COLUMNS = 2048
MAX_LINE_CHARACTERS = 100_000
