"""Train on a microcontroller, and prove that it matches CPython."""
