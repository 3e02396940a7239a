"""Runs on MicroPython: a save on real littlefs, in RAM, cut at each write. The host sets FILE."""

import io
import os

import vfs

from quietcore.modelfile import ModelReader
from quietfw import store
from quietfw.saving import save_learning

BLOCK, BLOCKS = 256, 20


class Flash:
    def __init__(self, content, writes_left):
        self.content, self.writes_left = bytearray(content), writes_left

    def readblocks(self, block, buffer, offset):
        at = block * BLOCK + offset
        buffer[:] = memoryview(self.content)[at : at + len(buffer)]

    def writeblocks(self, block, buffer, offset):
        self._change(block * BLOCK + offset, buffer)

    def ioctl(self, operation, block):
        if operation == 6:
            self._change(block * BLOCK, b"\xff" * BLOCK)
        return {4: BLOCKS, 5: BLOCK}.get(operation, 0)

    def _change(self, at, buffer):
        # The write that the cut catches is half done, and none after it happens.
        size = len(buffer) if self.writes_left > 0 else len(buffer) // 2 * (self.writes_left == 0)
        self.content[at : at + size] = buffer[:size]
        self.writes_left -= 1


def mounted(flash, action):
    vfs.mount(vfs.VfsLfs2(flash, progsize=128, mtime=False), "/cut")
    os.chdir("/cut")
    try:
        return action()
    except (OSError, ValueError):
        if flash.writes_left >= 0:
            raise
    finally:
        os.chdir("/")
        vfs.umount("/cut")


# First, while the firmware's modules can still be imported from the current folder.
model = store.model_in(ModelReader(io.BytesIO(FILE)), True)
fresh = Flash(b"\xff" * BLOCK * BLOCKS, 9999)
vfs.VfsLfs2.mkfs(fresh, progsize=128)
mounted(fresh, lambda: store.replace(store.MODEL, FILE))
old = bytes(model.export())
model.learn(0)
states = {old: "old", bytes(model.export()): "new"}

found, cut = [], None
while not cut or cut.writes_left < 0:
    cut = Flash(fresh.content, len(found))
    mounted(cut, lambda: save_learning(model.export(), None))
    found.append(
        mounted(
            Flash(cut.content, 9999), lambda: states[bytes(store.read_model(store.MODEL).export())]
        )
    )
print(" ".join(found))
