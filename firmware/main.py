# Starts quietnode. Press Ctrl-C for the REPL.
from quietfw.node import run

run()
