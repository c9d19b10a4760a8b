"""Runs code in a fresh interpreter."""

import os
import subprocess
import sys
import sysconfig
import textwrap

IS_FREE_THREADED = bool(sysconfig.get_config_var("Py_GIL_DISABLED"))


def python_command(code, *arguments):
    prelude = "import sys\nimport numpy as np\nimport bloomx\n"
    return [sys.executable, "-c", prelude + textwrap.dedent(code), *map(str, arguments)]


def run_python(code, *arguments, **environment):
    """What the code printed. It has ``sys``, ``np`` and ``bloomx``, and must end well."""
    done = subprocess.run(
        python_command(code, *arguments),
        env={**os.environ, **environment},
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()
