"""The two ways in which the stored model changes: by learning, and from a host."""

import os

from quietcore import modelfile
from quietcore.modelfile_writer import ModelWriter
from quietfw.store import DRAFT, MODEL, read_model

TYPE_CHECKING = False
if TYPE_CHECKING:
    from array import array
    from typing import BinaryIO


def save_learning(state: "array", reservoir: "array | None") -> None:
    """Rewrite the stored model with what it has learned since; the other sections are copied."""
    fresh = {modelfile.STATE: (state, 2)}
    if reservoir:
        fresh[modelfile.RESERVOIR] = (reservoir, 4)
    with open(MODEL, "rb") as old, open(DRAFT, "wb") as new:
        reader = modelfile.ModelReader(old)
        kept = [tag for tag in reader.sections if tag not in fresh]
        writer = ModelWriter(new, len(kept) + len(fresh))
        for tag in kept:
            writer.begin(tag, reader.sections[tag][1])
            for piece in reader.pieces(tag):
                writer.write(piece)
        for tag, (words, word_bytes) in fresh.items():
            writer.begin(tag, len(words) * word_bytes)
            writer.write(words)
        writer.finish()
    with open(DRAFT, "rb") as written:
        modelfile.ModelReader(written)
    os.rename(DRAFT, MODEL)


class Upload:
    """A model file on its way from the host."""

    def __init__(self) -> None:
        self._file: BinaryIO | None = None

    def write(self, offset: int, piece: bytes) -> None:
        if offset == 0:
            self.abandon()
            self._file = open(DRAFT, "wb")  # noqa: SIM115 - it stays open across requests.
        if not self._file or offset != self._file.tell():
            raise ValueError("the file's pieces are out of order")
        self._file.write(piece)

    def commit(self, other_bytes: int) -> None:
        if not self._file:
            raise ValueError("no file was sent")
        self._file.close()
        read_model(DRAFT, other_bytes)
        os.rename(DRAFT, MODEL)
        self._file = None

    def abandon(self) -> None:
        file, self._file = self._file, None
        if file:
            try:
                file.close()
                os.remove(DRAFT)
            except OSError:
                pass  # Only space is at stake, and the next draft takes the same place.
