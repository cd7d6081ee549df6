import os
import signal
import subprocess
import sys
import textwrap


def start(disk, folder, source, *arguments):
    """Run Python in the folder, in a process group of its own."""
    command = [sys.executable, "-c", "import os, sys\n" + textwrap.dedent(source), *arguments]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    return disk.popen(command, cwd=folder, start_new_session=True, **pipes)


def run(disk, folder, source, *arguments):
    with start(disk, folder, source, *arguments) as process:
        output, _ = process.communicate(timeout=60)
    assert process.returncode == 0
    return output


def crash(disk, folder, source, site, action, **aim):
    """Run Python until a killing fault ends it, and return what it printed."""

    def kill():
        os.killpg(process.pid, signal.SIGKILL)
        process.wait(30)

    fault = disk.arm(site, action, kill=kill, **aim)
    with start(disk, folder, "input()\n" + textwrap.dedent(source)) as process:
        output, _ = process.communicate("\n", timeout=60)
    assert fault.fired, fault
    assert process.returncode == -signal.SIGKILL
    return output


def sites(disk):
    return [request.site for request in disk.requests]


def contents(folder):
    """Each file's text, and None for each folder."""
    return {
        str(path.relative_to(folder)): path.read_text() if path.is_file() else None
        for path in folder.rglob("*")
    }
