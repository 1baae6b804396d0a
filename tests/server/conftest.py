import re
import signal
import subprocess
from contextlib import ExitStack

import launch
import pytest
from served import Served


@pytest.fixture
def serve(server):
    server.respond = lambda body: "Answer: 42"
    with ExitStack() as stack:

        def start(*flags, fork=True):
            command = "-m", "assay", "serve", "--port", "0", *flags
            process = launch.python(*command, fork=fork, stderr=subprocess.PIPE)
            stack.enter_context(process)
            stack.callback(process.send_signal, signal.SIGINT)
            return Served(int(re.search(r":(\d+)/v1", process.stderr.readline())[1]))

        yield start
