"""The node's files. Each is written aside and then renamed, which littlefs does atomically."""

import os

from quietcore import modelfile
from quietcore.model import Model
from quietcore.spec import MAX_SPEC_BYTES, require
from quietfw import health

MODEL = "quietnode.model"
DRAFT = "quietnode.draft"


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
        return model_in(modelfile.ModelReader(file), True, other_bytes)


def model_in(reader: modelfile.ModelReader, learns: bool, other_bytes: int = 0) -> Model:
    """`other_bytes` of RAM must stay free beside it."""
    require("the description's size", reader.sections[modelfile.SPEC][1], 0, MAX_SPEC_BYTES)
    room = health.room_for(reader.read(modelfile.SPEC), learns)
    return reader.model(max(0, room - other_bytes), learns)
