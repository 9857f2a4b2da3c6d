"""The buffer that a large body is received into."""

import sys
from pathlib import Path

import pytest

from locallogit.api.allocator import LARGEST_REUSED, buffer_for


@pytest.mark.parametrize("size", [0, 10, LARGEST_REUSED + 1])
def test_it_holds_what_was_written_and_no_more(size):
    buffer = buffer_for(size)
    buffer.write(b"a,b\n")
    buffer.truncate()
    assert buffer.getvalue() == b"a,b\n"


@pytest.mark.skipif(sys.platform != "linux", reason="reads its memory in /proc")
def test_a_declared_size_takes_no_memory_until_the_bytes_come():
    def resident():
        return int(Path("/proc/self/status").read_text().split("VmRSS:")[1].split()[0]) * 1024

    before, buffer = resident(), buffer_for(2**29)
    buffer.write(b"a,b\n")
    assert resident() - before < 2**25
