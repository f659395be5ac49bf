import subprocess
import sys
from pathlib import Path

import pytest
from support.kernel import user_environment


@pytest.fixture
def cli():
    """Runs the installed `rivers` program, and expects an exit code."""

    def run(*words, code=0, **options):
        program = Path(sys.executable).with_name("rivers")
        done = subprocess.run(
            [program, *map(str, words)],
            capture_output=True,
            encoding="utf-8",
            env=user_environment(),
            **options,
        )
        assert done.returncode == code, done.stderr
        return done

    return run
