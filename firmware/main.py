# Starts quietnode. Press Ctrl-C for the REPL.
import micropython

# Or a frame that arrives during the imports could end the boot. The node watches for a real Ctrl-C.
micropython.kbd_intr(-1)

from quietfw.node import run  # noqa: E402

run()
