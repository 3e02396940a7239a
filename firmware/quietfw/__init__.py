"""The node: serial server, storage, sensors and radios."""
