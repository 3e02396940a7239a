"""The node's files. Each is written aside and then renamed, which littlefs does atomically."""

import os

from quietcore import modelfile
from quietcore.model import Model
from quietcore.spec import MAX_SPEC_BYTES, require
from quietfw import health

TYPE_CHECKING = False
if TYPE_CHECKING:
    from array import array
    from typing import BinaryIO

MODEL = "quietnode.model"
_DRAFT = "quietnode.draft"


def exists(path: str) -> bool:
    try:
        os.stat(path)
    except OSError:
        return False
    return True


def replace(path: str, content: bytes) -> None:
    with open(path + ".new", "wb") as file:
        file.write(content)
    os.rename(path + ".new", path)


def read_model(path: str, other_bytes: int = 0) -> Model:
    with open(path, "rb") as file:
        return model_in(modelfile.ModelReader(file), other_bytes)


def model_in(reader: modelfile.ModelReader, other_bytes: int = 0) -> Model:
    """`other_bytes` of RAM must stay free beside it."""
    require("the description's size", reader.sections[modelfile.SPEC][1], 0, MAX_SPEC_BYTES)
    return reader.model(max(0, health.room_for(reader.read(modelfile.SPEC)) - other_bytes))


def save_learning(state: "array", reservoir: "array | None") -> None:
    """Rewrite the stored model with what it has learned since; the other sections are copied."""
    fresh = {modelfile.STATE: (state, 2)}
    if reservoir:
        fresh[modelfile.RESERVOIR] = (reservoir, 4)
    with open(MODEL, "rb") as old, open(_DRAFT, "wb") as new:
        reader = modelfile.ModelReader(old)
        kept = [tag for tag in reader.sections if tag not in fresh]
        writer = modelfile.ModelWriter(new, len(kept) + len(fresh))
        for tag in kept:
            writer.begin(tag, reader.sections[tag][1])
            for piece in reader.pieces(tag):
                writer.write(piece)
        for tag, (words, word_bytes) in fresh.items():
            writer.begin(tag, len(words) * word_bytes)
            writer.write(words)
        writer.finish()
    with open(_DRAFT, "rb") as written:
        modelfile.ModelReader(written)
    os.rename(_DRAFT, MODEL)


class Upload:
    """A model file on its way from the host."""

    def __init__(self) -> None:
        self._file: BinaryIO | None = None

    def write(self, offset: int, piece: bytes) -> None:
        if offset == 0:
            self.abandon()
            self._file = open(_DRAFT, "wb")  # noqa: SIM115 - it stays open across requests.
        if not self._file or offset != self._file.tell():
            raise ValueError("the file's pieces are out of order")
        self._file.write(piece)

    def commit(self, other_bytes: int) -> None:
        if not self._file:
            raise ValueError("no file was sent")
        self._file.close()
        read_model(_DRAFT, other_bytes)
        os.rename(_DRAFT, MODEL)
        self._file = None

    def abandon(self) -> None:
        file, self._file = self._file, None
        if file:
            try:
                file.close()
                os.remove(_DRAFT)
            except OSError:
                pass  # Only space is at stake, and the next draft takes the same place.
