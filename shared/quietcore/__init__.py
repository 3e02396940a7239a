"""Integer learners and wire formats: one source for CPython and MicroPython."""
