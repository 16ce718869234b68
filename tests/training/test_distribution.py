import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.training import worker


@pytest.fixture(scope="module")
def one_process():
    return worker.run()


def run_workers(kind, folder, environments):
    processes = [
        subprocess.Popen(
            [sys.executable, "-m", worker.__name__, kind, folder, str(number)],
            cwd=Path(__file__).parents[2],
            env=os.environ | environment,
        )
        for number, environment in enumerate(environments)
    ]
    try:
        assert [process.wait(timeout=200) for process in processes] == [0] * len(processes)
    finally:
        for process in processes:
            process.kill()
    return [np.load(folder / f"{number}.npy") for number in range(len(processes))]


def test_two_mirrored_devices_train_as_one(one_process, tmp_path):
    np.testing.assert_allclose(*run_workers("mirrored", tmp_path, [{}]), one_process, atol=1e-4)


def test_two_worker_processes_train_as_one(one_process, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        cluster = {"worker": [f"127.0.0.1:{server.getsockname()[1]}" for server in (first, second)]}
    configs = [json.dumps({"cluster": cluster, "task": {"type": "worker", "index": i}}) for i in range(2)]

    results = run_workers("workers", tmp_path, [{"TF_CONFIG": c, "no_proxy": "127.0.0.1"} for c in configs])

    np.testing.assert_array_equal(*results)
    np.testing.assert_allclose(results[0], one_process, atol=1e-4)
