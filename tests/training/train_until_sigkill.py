"""Trains a config, and sends itself SIGKILL shortly after a given step.

    python train_until_sigkill.py CONFIG WORKDIR KILL_STEP OPERATION_COUNT DELAY_SECONDS

After KILL_STEP, it waits for OPERATION_COUNT file operations on checkpoints and models to begin,
and then for DELAY_SECONDS. A positive count therefore kills it during a save, and 0 at an arbitrary
point. It is always killed before it writes `result.json`.
"""

import os
import signal
import sys
import threading

import radjax
from radjax.data import order

config, workdir = sys.argv[1:3]
kill_step, operation_count, delay_seconds = int(sys.argv[3]), int(sys.argv[4]), float(sys.argv[5])
kill_step_reached, original_indices = threading.Event(), order.get_step_indices


def send_sigkill():
    os.kill(os.getpid(), signal.SIGKILL)


def intercept_indices(split, seed, steps, batch_size):
    if steps[-1] >= kill_step:
        kill_step_reached.set()
        if operation_count <= 0:
            threading.Timer(delay_seconds, send_sigkill).start()
    return original_indices(split, seed, steps, batch_size)


def audit_file_operation(event, arguments):
    global operation_count
    if event in ("open", "os.mkdir", "os.rename", "shutil.rmtree"):
        path = str(arguments[0])
        if path.endswith("result.json"):
            send_sigkill()
        if kill_step_reached.is_set() and path.startswith(
            (f"{workdir}/checkpoints/", f"{workdir}/model")
        ):
            operation_count -= 1
            if operation_count == 0:
                threading.Timer(
                    delay_seconds, send_sigkill
                ).start() if delay_seconds else send_sigkill()


order.get_step_indices = intercept_indices
sys.addaudithook(audit_file_operation)
radjax.train(config, workdir)
