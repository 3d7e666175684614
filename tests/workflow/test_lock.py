import errno
import fcntl
import os
from unittest.mock import Mock

import pytest

from pyaai.errors import InputError
from pyaai.workflow import lock


@pytest.mark.parametrize("code", [errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP])
def test_without_flock_a_claim_from_another_host_is_respected(tmp_path, monkeypatch, code):
    monkeypatch.setattr(fcntl, "flock", Mock(side_effect=OSError(code, os.strerror(code))))
    monkeypatch.setattr(lock, "TIMEOUT_SECONDS", 0)
    lock.acquire_lock(tmp_path / "lock", 9, "999999@node1", "busy")
    with pytest.raises(InputError, match=r"process 999999 on node1; .* delete .*999999@node1"):
        lock.acquire_lock(tmp_path / "lock", 9, "1@node2", "busy")
    assert os.listdir(tmp_path / "lock.d") == ["999999@node1"]
