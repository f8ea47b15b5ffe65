"""The main job on a board with 64 MB of RAM."""

from contextlib import closing, contextmanager

import main_job
from bench import SmallBoard
from machine import HOST
from pinward import HOME, Pinward


def test_the_main_job_fits_in_64_mb(tmp_path):
    with closing(SmallBoard(tmp_path)) as guest:
        assert int(guest.sh("awk '/MemTotal/ { print $2 }' /proc/meminfo")) < 64 * 1024
        pinward = Pinward(guest, "sim")

        @contextmanager
        def daemon(files):
            for name, text in files.items():
                guest.write(f"{HOME}/{name}", text)
            pinward.start()
            yield
            assert pinward.value("pump") == "on"
            guest.sh(f"grep -hE '^(VmHWM|RssAnon|MemAvailable)' /proc/{pinward.pid}/status /proc/meminfo")
            assert pinward.stop() == 0

        main_job.run(tmp_path, daemon, HOST)
        assert guest.sh("grep oom_kill /proc/vmstat") == "oom_kill 0"
