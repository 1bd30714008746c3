"""Runs COUNT QPU jobs through fcntl.ioctl, with the 32-bit request number on any machine."""

import array
import fcntl
import struct
import sys

PROPERTY = 0xC0046400
EXECUTE_QPU = 0x00030011


def ask(tag, *values):
    message = array.array("B", bytes(1024))
    size = 4 * len(values)
    struct.pack_into(f"={len(values) + 5}L", message, 0, 24 + size, 0, tag, size, size, *values)
    fcntl.ioctl(0, PROPERTY, message, True)
    return struct.unpack_from("=L", message, 20)[0]


for _ in range(int(sys.argv[1])):
    ask(EXECUTE_QPU, 12, 0xBEBDC290, 0, 10000)  # blame: mailbox-python
