import pytest

from support import binary


@pytest.fixture
def start():
    """start("agent", ...) gives a Process that ends with the test. Its output is shown on failure."""
    processes = []

    def start_process(*args, **options):
        processes.append(binary.Process(*args, **options))
        return processes[-1]

    yield start_process
    for process in processes:
        process.kill()
        print(f"$ {process.popen.args}\n{process.stdout[-4000:]}{process.stderr[-4000:]}")
